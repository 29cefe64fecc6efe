import { Test } from '@nestjs/testing';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';

it("keeps time by Jest's fake timers", async () => {
  const defaults = { timeout: '1s', failureThreshold: 1, openDuration: '1m' };
  const imports = [CircuitBreakerModule.forRoot({ defaults })];
  const app = await Test.createTestingModule({ imports }).compile();
  const circuit = app.get(CircuitBreakerRegistry).getOrCreate('dep');
  jest.useFakeTimers();
  await circuit.execute(() => 'quick');
  expect(jest.getTimerCount()).toBe(0);
  const hanging = circuit.execute(() => new Promise(() => {})).catch((error) => error.code);
  await jest.advanceTimersByTimeAsync(1000);
  expect([await hanging, circuit.state]).toEqual(['TIMEOUT', 'open']);
  jest.advanceTimersByTime(60_000);
  expect(circuit.state).toBe('half-open');
  jest.useRealTimers();
});
