export type { CircuitState, CircuitTrigger } from './breaker/state.js';
export { currentSignal, detached } from './pipeline/scope.js';
export {
  BulkheadFullError,
  CallTimeoutError,
  CircuitError,
  CircuitOpenError,
  FailedResultError,
  ThrottledError,
} from './errors.js';
export { CircuitBreaker, type CircuitBreakerDecorator } from './nest/circuit-breaker.decorator.js';
export {
  CircuitBreakerHealthIndicator,
  type CircuitsHealth,
} from './nest/circuit-breaker.health.js';
export { CircuitBreakerInterceptor } from './nest/circuit-breaker.interceptor.js';
export {
  CircuitBreakerModule,
  type CircuitBreakerModuleOptions,
} from './nest/circuit-breaker.module.js';
export { CircuitBreakerRegistry } from './nest/circuit-breaker.registry.js';
export type {
  BulkheadOptions,
  CircuitBreakerOptions,
  CircuitOptions,
  Duration,
  ExecuteOptions,
  FaultOptions,
  HedgeOptions,
  Outcome,
  RetryOptions,
} from './options/options.js';
export type { OptionsInEffect } from './options/in-effect.js';
export type { Circuit } from './circuits/circuit.js';
export type { AttemptContext } from './circuits/function-work.js';
export type { CircuitEvent, CircuitEventOf, HistoryEntry, HistoryQuery } from './types/events.js';
export type { CircuitSnapshot } from './types/snapshot.js';
export { type AxiosLike, protectAxios } from './clients/axios.js';
export { protectFetch, type ProtectFetchOptions } from './clients/fetch.js';
export type { ProtectOptions } from './clients/protect.js';
