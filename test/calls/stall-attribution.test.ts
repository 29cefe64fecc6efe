import { loop } from '../support/virtual-loop.js';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { begin } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

async function callsInFlight(count, dep = {}, imports: any[] = []) {
  const circuit = (await boot({ circuits: { dep } }, { imports })).registry.get('dep');
  return { circuit, calls: Array.from({ length: count }, () => begin(circuit)) };
}

async function timeOutInClient(calls) {
  for (const call of calls) await call.fail(new DOMException('late', 'TimeoutError'));
}

describe.each([
  ['alone', {}, () => []],
  ['with a bulkhead', { bulkhead: { maxConcurrent: 100 } }, () => []],
  [
    'with the Prometheus module',
    {},
    () => [CircuitBreakerPrometheusModule.register({ registry: new Registry() })],
  ],
])("on a circuit %s, a client's own timeout", (_, options, imports) => {
  test('counts after a long hang with a short stall near its end', async () => {
    const { circuit, calls } = await callsInFlight(10, options, imports());
    await loop.run(1700);
    await loop.stall(300);
    await timeOutInClient(calls);
    expect([totalsOf(circuit).failures, circuit.state]).toEqual([10, 'open']);
  });

  test('does not count after a long stall that ended a while before it', async () => {
    const { circuit, calls } = await callsInFlight(10, options, imports());
    await loop.stall(1700);
    await loop.run(300);
    await timeOutInClient(calls);
    expect([totalsOf(circuit).failures, circuit.state]).toEqual([0, 'closed']);
  });
});

async function stallRepeatedly(stallMs, totalMs) {
  for (let passed = 0; passed < totalMs; passed += stallMs) await loop.stall(stallMs);
}

describe.each([105, 130, 145, 300])('stalls of %d ms, back to back,', (stallMs) => {
  test('make no timeout count', async () => {
    const { circuit } = await callsInFlight(12, { timeout: 500 });
    await stallRepeatedly(stallMs, 1200);
    expect(circuit.snapshot()).toMatchObject({
      state: 'closed',
      totals: { timeouts: 12, failures: 0 },
    });
  });

  test("make no client's own timeout count", async () => {
    const { circuit, calls } = await callsInFlight(12);
    await stallRepeatedly(stallMs, 1200);
    await timeOutInClient(calls);
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { ignored: 12 } });
  });

  test('make no call slow', async () => {
    const { circuit, calls } = await callsInFlight(12, { slowCallDuration: 700 });
    await stallRepeatedly(stallMs, 1200);
    for (const call of calls) await call.succeed();
    expect(circuit.snapshot().window).toMatchObject({ calls: 12, slow: 0 });
  });
});

test('a busy loop, whose turns take 40 ms, still sees a hang', async () => {
  const { circuit } = await callsInFlight(12, { timeout: 500, adaptive: false });
  await stallRepeatedly(40, 1200);
  expect(circuit.snapshot()).toMatchObject({ state: 'open', totals: { failures: 12 } });
});
