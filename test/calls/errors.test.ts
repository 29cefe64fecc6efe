import { AsyncLocalStorage } from 'node:async_hooks';
import {
  BulkheadFullError,
  CallTimeoutError,
  type CircuitError,
  CircuitOpenError,
  FailedResultError,
} from 'nestjs-circuit-breaker';
import { expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, succeed } from '../support/calls.js';

test.each([
  [() => new CircuitOpenError('dep'), 503, 'CIRCUIT_OPEN'],
  [() => new BulkheadFullError('dep'), 503, 'BULKHEAD_FULL'],
  [() => new CallTimeoutError('dep', { timeoutMs: 1 }), 504, 'TIMEOUT'],
  [() => new FailedResultError('dep', { result: 1 }), 502, 'FAILED_RESULT'],
])(
  'error %# has a status and a code, no stack, and leaves others theirs',
  (make, statusCode, code) => {
    const error = make();
    expect(error.getResponse()).toEqual({
      statusCode,
      code,
      message: expect.stringContaining(code),
    });
    expect(error.stack).not.toContain(' at ');
    expect(new Error('other').stack).toContain(' at ');
  },
);

test("a key's refusals name the key", async () => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1 } });
  begin(circuit.forKey('a'));
  circuit.forKey('b').trip();
  expect([await succeed(circuit.forKey('a')), await succeed(circuit.forKey('b'))]).toMatchObject([
    { code: 'BULKHEAD_FULL', circuit: 'dep', key: 'a' },
    { code: 'CIRCUIT_OPEN', circuit: 'dep', key: 'b' },
  ]);
});

test.each([
  ['an abort', new DOMException('gone', 'AbortError')],
  ['a cancelled gRPC call', { code: 1, details: 'Cancelled' }],
  ["another circuit's refusal", new CircuitOpenError('other')],
])('%s enters no window, and breaks no run of failures', async (_, error) => {
  const { circuit } = await circuitWith({ failureThreshold: 2 });
  await fail(circuit);
  await fail(circuit, 1, error);
  await fail(circuit);
  expect(circuit.snapshot()).toMatchObject({ state: 'open', window: { calls: 2 } });
});

test("a fallback runs in its caller's context, whoever's abort sets it off", async () => {
  const { circuit } = await circuitWith();
  const request = new AsyncLocalStorage();
  const deadline = new AbortController();
  const options = { signal: deadline.signal, fallback: () => request.getStore() };
  const call = request.run('mine', () => begin(circuit, options));
  request.run('theirs', () => deadline.abort(new DOMException('late', 'TimeoutError')));
  expect(await call.outcome).toBe('mine');
});

test('a timeout names its circuit in its stack, and in a warning once a minute', async () => {
  const { circuit, logs } = await circuitWith({ timeout: 100 });
  const [{ outcome }] = [
    begin(circuit.forKey('a\n')),
    begin(circuit),
    begin(circuit, { timeout: 200 }),
  ];
  await tick(60_000);
  const error: CircuitError = await outcome;
  expect(error.stack).toContain('circuit "dep"');
  expect(JSON.stringify([error.message, error.getResponse()])).not.toMatch(/\bdep\b/);
  begin(circuit);
  await tick(100);
  expect(logs).toEqual([
    expect.stringMatching(/^warn: Circuit "dep", key "a\\n", had a call time out after 100 ms/),
    expect.stringMatching(/^warn: Circuit "dep" had a call time out after 100 ms/),
  ]);
});
