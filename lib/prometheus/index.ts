export {
  CircuitBreakerPrometheusModule,
  type CircuitBreakerPrometheusOptions,
} from './circuit-breaker-prometheus.module.js';
