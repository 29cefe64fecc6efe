import { Readable } from 'node:stream';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, outcomeOf, succeed } from '../support/calls.js';
import { serviceOf } from '../support/services.js';

const failing = () => Promise.reject(new Error('down'));

test('a call whose wait runs out gets the plain refusal', async () => {
  const { circuit, logs } = await circuitWith({ maxWait: 10 });
  circuit.forceOpen();
  logs.length = 0;
  const { outcome } = begin(circuit);
  await tick(10);
  expect([(await outcome).message, logs.filter((line) => line.includes('maxWait'))]).toEqual([
    'A dependency is unavailable (CIRCUIT_OPEN)',
    [],
  ]);
});

test('a retry that has no time left to wait is refused at once', async () => {
  const retry = { delay: 0, attempts: 2 };
  const { circuit, events } = await circuitWith({
    retry,
    maxWait: 100,
    rateLimit: { limit: 1, per: 100 },
  });
  await succeed(circuit);
  const call = outcomeOf(circuit.execute(failing));
  await tick(105);
  expect(await call).toMatchObject({ code: 'THROTTLED' });
  expect(events.filter(({ type }) => type === 'wait')).toHaveLength(1);
});

test.each([
  ['in a list of texts', (stream) => ['text', stream], 2],
  ['after a thousand items', (stream) => [{}, ...Array.from({ length: 999 }), stream], 2],
  [
    'after a thousand fields',
    (stream) => ({ ...Object.fromEntries(Array.from({ length: 1000 }).entries()), stream }),
    2,
  ],
  ['three levels down', (stream) => ({ a: { b: { stream } } }), 1],
  [
    'behind a thousand other objects',
    (stream) => [...Array.from({ length: 998 }, () => ({})), { stream }],
    2,
  ],
  ['behind fewer', (stream) => [...Array.from({ length: 997 }, () => ({})), { stream }], 1],
])('a used stream that is %s in an argument allows %d attempts', async (_, wrap, attempts) => {
  const upload = vi.fn(() => Promise.reject(boom));
  class Service {
    @CircuitBreaker('dep', { retry: { attempts: 2, delay: 0 } })
    async upload(_body) {
      return upload();
    }
  }
  const { service } = await serviceOf(Service);
  void outcomeOf(service.upload(wrap(new Readable().destroy())));
  await tick(5);
  expect(upload).toHaveBeenCalledTimes(attempts);
});

test('a failed value whose retry is cut off by shutdown is thrown', async () => {
  const { circuit, app } = await circuitWith({ retry: { delay: '1s', jitter: false } });
  const call = circuit.execute(() => new Response('', { status: 500 }));
  const thrown = call.then(
    () => undefined,
    ({ code }) => code,
  );
  await tick();
  await app.close();
  expect(await thrown).toBe('FAILED_RESULT');
});
