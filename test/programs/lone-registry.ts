// Uses a registry that has no app to close it, and then has to end by itself.
import { Logger } from '@nestjs/common';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';

Logger.overrideLogger(false);
const registry = new CircuitBreakerRegistry();
registry.on('half-opened', () => {});
const circuit = registry.getOrCreate('payments', {
  timeout: '1h',
  rateLimit: { limit: 100, per: '1h' },
  failureThreshold: 1,
  openDuration: '1h',
});
await circuit.execute(() => {});
for (let key = 0; key < 50; key++) {
  await circuit
    .forKey(key)
    .execute(() => Promise.reject(new Error('down')))
    .catch(() => {});
}
console.log(circuit.forKey(0).state);
