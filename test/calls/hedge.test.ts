import { Readable } from 'node:stream';
import { Controller } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { firstValueFrom, map, timer } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, boom, circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { drain, serviceOf, totalsOf } from '../support/services.js';

/** Starts a call whose attempts each take so long, and fail if that is negative. */
function race(circuit, times, options = {}) {
  const contexts: any[] = [];
  const work = async (context) => {
    const takes = times[contexts.push(context) - 1];
    await sleep(Math.abs(takes));
    if (takes < 0) throw new Error(`attempt ${context.attempt}`);
    return context.attempt;
  };
  return {
    contexts,
    outcome: outcomeOf(circuit.execute(work, { hedge: { delay: 100 }, ...options })),
  };
}

describe('a hedge', () => {
  test.each([
    ['is not needed by a quick answer', [99], 1, [false], { successes: 1 }],
    ['wins over a slow attempt', [900, 10], 2, [true, false], { successes: 1, ignored: 1 }],
    ['loses to the first', [150, 900], 1, [false, true], { successes: 1, ignored: 1 }],
    ['outlasts a failure', [-150, 100], 2, [false, false], { successes: 1, failures: 1 }],
    ['may fail itself', [300, -10], 1, [false, false], { successes: 1, failures: 1 }],
    ['gives the last error', [-300, -10], new Error('attempt 1'), [false, false], { failures: 2 }],
    ['is no retry', [-50], new Error('attempt 1'), [false], { failures: 1 }],
  ])('%s', async (_, times, outcome, aborted, totals) => {
    const { circuit, events } = await circuitWith();
    const call = race(circuit, times);
    await tick(2000);
    expect(await call.outcome).toEqual(outcome);
    expect(call.contexts.map(({ signal }) => signal.aborted)).toEqual(aborted);
    expect(totalsOf(circuit)).toMatchObject({ failures: 0, ignored: 0, ...totals });
    expect(events).toMatchObject(times.length > 1 ? [{ type: 'hedge', attempt: 2 }] : []);
  });

  test('starts one attempt after each delay, up to its attempts, and stops with its caller', async () => {
    const { circuit } = await circuitWith();
    const caller = new AbortController();
    const call = race(circuit, [900, 900, 900], { hedge: { delay: '0.1s', attempts: '3' } });
    const left = race(circuit, [900], { signal: caller.signal });
    caller.abort();
    const counts: number[] = [];
    for (let i = 0; i < 3; i++) counts.push(await tick(100).then(() => call.contexts.length));
    expect([counts, left.contexts.length]).toEqual([[2, 3, 3], 1]);
    await tick(600);
    expect(call.contexts[1].signal.reason).toMatchObject({
      name: 'AbortError',
      message: 'Another attempt answered first',
    });
  });

  test('is repeated as a whole by a retry', async () => {
    const { circuit } = await circuitWith({ retry: { attempts: 2, delay: 0 } });
    const call = race(circuit, [-200, -10, 900, 10]);
    await tick(400);
    expect(await call.outcome).toBe(4);
  });

  test('frees the response of an attempt that failed or lost', async () => {
    const { circuit } = await circuitWith();
    const responses = [503, 200, 200].map((status) => new Response('body', { status }));
    const work = ({ attempt }) => sleep([150, 500, 10][attempt - 1], responses[attempt - 1]);
    void circuit.execute(work, { hedge: { delay: 100, attempts: 3 } });
    await tick(600);
    expect(responses.map(({ bodyUsed }) => bodyUsed)).toEqual([true, true, false]);
  });

  test('spends the retry budget, but not when it is refused, and neither waits nor is counted then', async () => {
    const bulkhead = { maxConcurrent: 1, maxQueue: 5 };
    const { circuit } = await circuitWith({
      retryBudget: { burst: 2, ratio: 0 },
      bulkhead,
      maxWait: '1s',
    });
    const refused = race(circuit, [200]);
    await tick(150);
    expect(circuit.snapshot()).toMatchObject({ bulkhead: { queued: 0 }, totals: { refused: 0 } });
    circuit.configure({ bulkhead: false });
    const calls = [1, 2, 3].map(() => race(circuit, [200, 200]));
    await tick(200);
    expect([refused, ...calls].map(({ contexts }) => contexts.length)).toEqual([1, 2, 2, 1]);
  });

  test('counts its delay from the start of the work, not of the wait', async () => {
    const { circuit } = await circuitWith({ maxWait: '1h' });
    circuit.forceOpen();
    const call = race(circuit, [900, 900]);
    await tick(1000);
    circuit.reset();
    await tick(99);
    expect(call.contexts).toHaveLength(1);
    await tick(1);
    expect(call.contexts).toHaveLength(2);
  });

  test.each(['not closed', 'shutting down'])('does not start while %s', async (state) => {
    const { circuit, app } = await circuitWith({ openDuration: 10, halfOpenMaxCalls: 5 });
    const call = race(circuit, [200, 10]);
    if (state === 'not closed') circuit.trip();
    else await app.close();
    await tick(200);
    expect(await call.outcome).toBe(1);
  });

  test('does not start with a stream among the arguments', async () => {
    const work = vi.fn(() => sleep(200));
    class Service {
      @CircuitBreaker('dep', { hedge: { delay: 10 } })
      async send(_body) {
        await work();
      }
    }
    const { service, logs } = await serviceOf(Service);
    void service.send(Readable.from('a'));
    void service.send('a');
    await tick(200);
    expect([work.mock.calls.length, logs]).toEqual([
      3,
      [expect.stringContaining('not hedged, as there is a stream')],
    ]);
  });

  test('races Observables and streams to their first item', async () => {
    const { circuit } = await circuitWith();
    const options = { hedge: { delay: 100 } };
    const closed: number[] = [];
    const value = firstValueFrom(
      circuit.execute$(
        ({ attempt }) => timer(attempt === 1 ? 150 : 10).pipe(map(() => attempt)),
        options,
      ),
    );
    const items = drain(
      circuit.stream(async function* ({ attempt }) {
        try {
          yield await sleep(attempt === 1 ? 150 : 10, attempt);
          yield await sleep(100, attempt);
        } finally {
          closed.push(attempt);
        }
      }, options),
    );
    await tick(300);
    expect([await value, await items, closed]).toEqual([2, [2, 2], [1, 2]]);
  });

  test('that a listener cancels does not run', async () => {
    const { circuit, registry } = await circuitWith({ bulkhead: { maxConcurrent: 2 } });
    const caller = new AbortController();
    registry.on('hedge', () => caller.abort('gone'));
    const call = race(circuit, [200, 10], { signal: caller.signal });
    await tick(200);
    expect([await call.outcome, call.contexts.length, circuit.snapshot().bulkhead?.active]).toEqual(
      ['gone', 1, 0],
    );
  });
});

describe("a delay of 'auto'", () => {
  const auto = { hedge: { delay: ' Auto ' } };

  async function delayAfter(times) {
    const { circuit, events } = await circuitWith({ retryBudget: false, failureThreshold: 1000 });
    for (const takes of times) {
      race(circuit, [takes, 1e4], auto);
      await tick(Math.abs(takes));
    }
    events.length = 0;
    const start = Date.now();
    begin(circuit, auto);
    await tick(1000);
    return events[0] && Date.parse(events[0].at) - start;
  }

  test.each([
    ['none before 20 answers', [...Array(19).fill(10), -10], undefined],
    ['just past the 95th percentile', Array.from({ length: 20 }, (_, i) => 200 - i * 10), 191],
    ['that of the last 200 calls', [...Array(20).fill(500), ...Array(200).fill(10)], 11],
  ])('is %s', async (_, times, delay) => {
    expect(await delayAfter(times)).toBe(delay);
  });

  test('cuts the p99 fivefold for a tenth more calls at most, where 2% take 50 times as long', async () => {
    const { circuit } = await circuitWith();
    const { xoroshiro128plus } = await import('pure-rand/generator/xoroshiro128plus');
    const { uniformFloat64 } = await import('pure-rand/distribution/uniformFloat64');
    const generator = xoroshiro128plus(7);
    const random = () => uniformFloat64(generator);
    const work = vi.fn(() => sleep((8 + 4 * random()) * (random() < 0.02 ? 50 : 1)));
    const p99 = async (options) => {
      const times: number[] = [];
      for (let i = 0; i < 2000; i++) {
        const start = performance.now();
        void circuit.execute(work, options).then(() => times.push(performance.now() - start));
        if (i % 10 === 9) await tick(20);
      }
      await tick(1000);
      return times.sort((a, b) => a - b)[1979];
    };
    expect(await p99(auto)).toBeLessThan((await p99(undefined)) / 5);
    expect(work.mock.calls.length - 4000).toBeLessThan(200);
  });
});

test('a hedge is refused on a class, on a circuit, and with one attempt', async () => {
  @Controller()
  @CircuitBreaker('dep', { hedge: { delay: 10 } })
  class Routes {}
  await expect(boot({}, { controllers: [Routes] })).rejects.toThrow(
    /hedge is .* left out on a class/,
  );
  const { circuit } = await circuitWith();
  expect(() => circuit.configure({ hedge: { delay: 10 } } as any)).toThrow(/hedge/);
  await expect(circuit.execute(() => boom, { hedge: { delay: 1, attempts: 1 } })).rejects.toThrow(
    /hedge.attempts is 1/,
  );
});

test.each([
  [() => new Response('', { status: 409 }), 'first'],
  [() => Promise.reject({ statusCode: 409 }), 'first'],
  [() => Promise.reject({ response: { status: 409 } }), 'first'],
  [() => Promise.reject({ status: 404 }), 'first'],
])("a hedge's 4xx does not beat an attempt that is still running (%#)", async (second, outcome) => {
  const { circuit } = await circuitWith();
  const work = ({ attempt }) => (attempt === 1 ? sleep(60, 'first') : second());
  const call = outcomeOf(circuit.execute(work, { hedge: { delay: 10 } }));
  await tick(60);
  expect(await call).toEqual(outcome);
});

describe("a hedge's 404 that has to wait", () => {
  async function race(first, options = {}) {
    const { circuit } = await circuitWith();
    const missing = new Response('body', { status: 404 });
    const work = ({ attempt }) => (attempt === 1 ? sleep(60).then(first) : missing);
    const call = outcomeOf(circuit.execute(work, { hedge: { delay: 10 }, ...options }));
    await tick(60);
    return { outcome: await call, missing };
  }

  test('is the answer, unread, if the first attempt fails', async () => {
    const { outcome, missing } = await race(() => new Response('', { status: 503 }));
    expect([outcome === missing, missing.bodyUsed]).toEqual([true, false]);
  });

  test('is freed if the first attempt answers', async () => {
    const { outcome, missing } = await race(() => 'first');
    expect([outcome, missing.bodyUsed]).toEqual(['first', true]);
  });

  test('is freed if the caller leaves', async () => {
    const caller = new AbortController();
    const { outcome, missing } = await race(() => caller.abort(), { signal: caller.signal });
    expect([outcome.name, missing.bodyUsed]).toEqual(['AbortError', true]);
  });
});
