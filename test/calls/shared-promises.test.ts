import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, never, outcomeOf, sleep } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

const abortable = (signal, toError = (reason) => reason) =>
  new Promise((resolve, reject) => {
    setTimeout(resolve, 100, 'token');
    signal.addEventListener('abort', () => reject(toError(signal.reason)));
  });

const SHARED_WORK = {
  'the signal': (_, signal) => abortable(signal),
  'a wrapped abort': (_, signal) =>
    abortable(signal, (cause) => Object.assign(new Error('', { cause }), { name: 'AbortError' })),
  "axios's error": (_, signal) =>
    abortable(signal, () =>
      Object.assign(new Error(), { code: 'ERR_CANCELED', config: { signal } }),
    ),
  'a nested call': (auth) => auth.execute(() => sleep(100, 'token')),
};

describe.each([{}, { timeout: '1h' }])(
  'with %j, when the first of 50 callers leaves',
  (options) => {
    async function outcomes(start, callOptions) {
      const { circuit, registry } = await circuitWith(options);
      const auth = registry.getOrCreate('auth');
      let shared;
      const work = async ({ signal }) => {
        await Promise.resolve();
        return (shared ??= start(auth, signal).finally(() => (shared = undefined)));
      };
      const first = new AbortController();
      const calls = Array.from({ length: 50 }, (_, index) =>
        outcomeOf(
          circuit.execute(work, { ...callOptions, signal: index ? undefined : first.signal }),
        ),
      );
      await tick(10);
      first.abort();
      await tick(1000);
      const [own, ...others] = await Promise.all(calls);
      expect([own, totalsOf(circuit).failures]).toEqual([first.signal.reason, 0]);
      return others;
    }

    describe.each(Object.keys(SHARED_WORK))('and the others hear of it through %s', (way) => {
      test('all are retried, whatever the retry budget', async () => {
        expect(await outcomes(SHARED_WORK[way], { retry: true })).toEqual(Array(49).fill('token'));
      });

      test('their fallbacks answer', async () => {
        const others = await outcomes(SHARED_WORK[way], { fallback: () => 'spare' });
        expect(others).toEqual(Array(49).fill('spare'));
      });
    });
  },
);

test.each([{}, { timeout: '1h' }])(
  'with %j, methods that abort their own nested calls are not retried',
  async (options) => {
    const { circuit, registry } = await circuitWith({ ...options, retry: true });
    const inner = registry.getOrCreate('inner');
    const caller = new AbortController();
    const work = () => inner.execute(() => inner.execute(never), { signal: caller.signal });
    const calls = [1, 2, 3].map(() =>
      outcomeOf(circuit.execute(work, { fallback: () => 'spare' })),
    );
    caller.abort();
    expect(await Promise.all(calls)).toEqual(Array(3).fill(caller.signal.reason));
    expect(totalsOf(circuit)).toMatchObject({ retries: 0, failures: 0 });
  },
);
