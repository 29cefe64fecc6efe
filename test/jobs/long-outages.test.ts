import { postponeJob } from 'nestjs-circuit-breaker/bullmq';
import { describe, expect, test } from 'vitest';
import { expectWithin } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, outcomeOf, sleep, succeed, timed } from '../support/calls.js';
import { httpError, unavailable } from '../support/load.js';
import { collectGarbage, deadline } from '../support/services.js';

/** With no backoff, all of the time between two attempts is spent waiting. */
const TWICE = { maxWait: '1h', retry: { attempts: 2, delay: 0 } };

describe('a dependency that is down', () => {
  async function downFor(ms) {
    const { circuit } = await circuitWith({ adaptive: true, timeout: '5s' });
    const start = performance.now();
    async function work() {
      await sleep(20);
      if (performance.now() - start < ms) throw httpError(503);
      return performance.now() - start;
    }
    const send = (attempts = 10) =>
      outcomeOf(circuit.execute(work, { maxWait: '10m', retry: { attempts, jitter: false } }));
    return { send };
  }

  test.each([
    [90_000, 10],
    [420_000, 15],
  ])('for %d ms gets a lone call that has %d attempts', async (ms, attempts) => {
    const { send } = await downFor(ms);
    const call = send(attempts);
    await tick(900_000);
    expect(await call).toBeLessThan(2.5 * ms);
  });

  test('gets every call that came in meanwhile, the oldest too, soon after it is back', async () => {
    const { send } = await downFor(120_000);
    const calls = Array.from({ length: 10 }, (_, i) => sleep(i * 10_000).then(() => send()));
    await tick(900_000);
    for (const servedAt of await Promise.all(calls)) expect(servedAt).toBeLessThan(150_000);
  });
});

/** An outage that is 30 s old, and `run`, which makes a call whose first attempt fails as its probe. */
async function failedProbe(options: object = TWICE, own = {}) {
  const made = await circuitWith({ adaptive: true, ...own });
  await tick(60_000);
  await fail(made.circuit, 4, unavailable);
  await tick(30_000);
  const failedAt = performance.now();
  const retries: number[] = [];
  async function work({ attempt }) {
    if (attempt === 1) throw unavailable;
    retries.push(performance.now() - failedAt);
    return 'ok';
  }
  const run = () => outcomeOf(made.circuit.execute(work, options));
  return { ...made, retries, run };
}

describe('a call whose probe has failed', () => {
  test.each([
    ['as long as the outage has lasted', TWICE, 25_000, 40_000],
    ['less than its maxWait', { ...TWICE, maxWait: '20s' }, 10_000, 20_000],
    ['less if it has more attempts', { maxWait: '1h', retry: { attempts: 7 } }, 5000, 25_000],
  ])('stands aside for %s', async (_, options, least, most) => {
    const { run, retries } = await failedProbe(options);
    void run();
    await tick(100_000);
    expectWithin(retries[0], least, most);
  });

  test.each([
    ['an openDuration says when to probe', { openDuration: '1s' }],
    ['it is a dry run', { enforce: false }],
  ])('does not stand aside where %s', async (_, own) => {
    const { run, retries } = await failedProbe(TWICE, own);
    void run();
    await tick(20_000);
    expect(retries).toHaveLength(1);
  });

  test('shows as waiting, and lets a new call be the probe', async () => {
    const { circuit, run, retries } = await failedProbe();
    void run();
    await tick(20_000);
    expect(circuit.snapshot().waiting).toMatchObject({ calls: 1, reason: 'open' });
    expect(begin(circuit, TWICE).started).toBe(true);
    expect(retries).toEqual([]);
  });

  test.each([
    ['another waiting call succeeds', (circuit) => circuit.execute(() => 'ok', TWICE)],
    ['other calls close the circuit', (circuit) => succeed(circuit, 3)],
    ['an operator resets the circuit', (circuit) => circuit.reset()],
  ])('goes at once when %s', async (_, act) => {
    const { circuit, run, retries } = await failedProbe();
    const call = run();
    await tick(20_000);
    await act(circuit);
    await tick();
    expect(retries).toEqual([20_000]);
    expect(await call).toBe('ok');
    expect(circuit.snapshot().waiting).toBeUndefined();
  });

  test('goes at once when an operator asks for a probe', async () => {
    const { circuit, run, retries } = await failedProbe();
    void run();
    await tick(100);
    circuit.probeNow();
    await tick();
    expect(retries).toEqual([100]);
  });

  test('stays aside while other calls fail', async () => {
    const { circuit, run, retries } = await failedProbe();
    void run();
    await tick(15_000);
    await begin(circuit, { maxWait: '1h' }).fail(unavailable);
    await tick(14_000);
    expect(retries).toEqual([]);
  });

  test("ends at its caller's signal, and makes no further attempt", async () => {
    const caller = new AbortController();
    const { circuit, run, retries } = await failedProbe({ ...TWICE, signal: caller.signal });
    const call = run();
    await tick(1000);
    caller.abort();
    expect(await call).toBe(caller.signal.reason);
    await tick(100_000);
    expect(retries).toEqual([]);
    expect(circuit.snapshot().waiting).toBeUndefined();
  });

  test("gets its fallback at its caller's deadline", async () => {
    const { circuit } = await failedProbe();
    const call = begin(circuit, {
      ...TWICE,
      signal: deadline(1000),
      fallback: () => 'stale',
    }).fail(unavailable);
    await tick(1000);
    expect(await call).toBe('stale');
  });

  test.each([40_000, 20_000])(
    'is retried within an enclosing timeout of %d ms',
    async (timeout) => {
      const { registry, run } = await failedProbe();
      const outer = outcomeOf(registry.getOrCreate('outer').execute(run, { timeout }));
      await tick(timeout);
      expect(await outer).toBe('ok');
    },
  );

  test('does not hold up a shutdown', async () => {
    const { app, run, retries } = await failedProbe();
    const call = run();
    await tick(20_000);
    const closed = app.close();
    await tick();
    await closed;
    expect(retries).toEqual([20_000]);
    expect(await call).toBe('ok');
  });

  test("gives up a worker's slot at once, where its job can be postponed", async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    const tenant = circuit.forKey('down');
    await fail(tenant, 4, unavailable);
    await tick(5000);
    const call = begin(tenant, { ...TWICE, fallback: postponeJob });
    const [error, ms] = await timed(call.fail(unavailable));
    expect([error, ms]).toEqual([unavailable, 0]);
  });

  test('is said to wait for the outage, whatever others have waited for before', async () => {
    const { circuit, events } = await circuitWith({ adaptive: true });
    const burst = Array.from({ length: 9 }, () => circuit.execute(() => sleep(10), TWICE));
    await tick(20);
    await Promise.all(burst);
    await fail(circuit, 4, unavailable);
    await tick(5000);
    void begin(circuit, TWICE).fail(unavailable);
    await tick(10);
    const waits = events.filter(({ type }) => type === 'wait');
    expect(waits).toMatchObject([{ reason: 'adaptive' }, { reason: 'open' }]);
  });
});

test('a key on which calls have waited can be collected once it is evicted', async () => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1 }, maxKeys: 1 });
  const key = new WeakRef(circuit.forKey('first'));
  const calls = [1, 2].map(() => key.deref()!.execute(() => sleep(10), { maxWait: '1h' }));
  await tick(20);
  await Promise.all(calls);
  circuit.forKey('second');
  const isAlive = () => collectGarbage().then(() => key.deref() !== undefined);
  await expect.poll(isAlive, { timeout: 4000 }).toBe(false);
});
