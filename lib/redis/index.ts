export { RedisCircuitStore, type RedisCircuitStoreOptions } from './redis-circuit-store.js';
