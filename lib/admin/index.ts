export {
  CircuitBreakerAdminModule,
  type CircuitBreakerAdminOptions,
} from './circuit-breaker-admin.module.js';
