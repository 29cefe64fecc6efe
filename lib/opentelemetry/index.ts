export { CircuitBreakerOpenTelemetryModule } from './circuit-breaker-opentelemetry.module.js';
