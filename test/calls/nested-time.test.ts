// Time, probes and cancellation, for an attempt that makes calls of its own.
import { Readable } from 'node:stream';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import {
  begin,
  boom,
  circuitWith,
  fail,
  never,
  outcomeOf,
  sleep,
  timed,
} from '../support/calls.js';
import { deadline, drain, totalsOf } from '../support/services.js';

/** `queueFor` makes a call that stands in a queue of ours for so long, and then ends at once. */
async function withQueues(options) {
  const made = await circuitWith(options);
  let count = 0;
  const queueFor = (ms) => {
    const inner = made.registry.getOrCreate(`inner-${count++}`);
    inner.forceOpen();
    return outcomeOf(inner.execute(never, { maxWait: ms }));
  };
  await tick(5000);
  return { ...made, queueFor };
}

describe("an attempt's own time is what is left of the waits of its nested calls", () => {
  test.each([
    ['one', (queueFor) => queueFor(300)],
    ['two in turn', (queueFor) => queueFor(300).then(() => queueFor(200))],
    [
      'two that overlap',
      (queueFor) => Promise.all([queueFor(300), sleep(100).then(() => queueFor(400))]),
    ],
    ['one that outlasts it', (queueFor) => (void queueFor(5000), sleep(300))],
  ])('%s', async (_, waits) => {
    const { circuit, queueFor } = await withQueues({ timeout: '1h' });
    const slow: number[] = [];
    for (const slowCallDuration of [100, 99]) {
      circuit.configure({ slowCallDuration });
      await timed(circuit.execute(() => sleep(100).then(() => waits(queueFor))));
      slow.push(circuit.snapshot().window.slow);
    }
    expect(slow).toEqual([0, 1]);
  });

  test("and a stream's waits for earlier items do not excuse a later hang", async () => {
    const { circuit, queueFor } = await withQueues({});
    async function* source() {
      await queueFor(900);
      yield 'first';
      await never();
    }
    await timed(drain(circuit.stream(source, { idleTimeout: 1000 })));
    expect(totalsOf(circuit)).toMatchObject({ failures: 1, ignored: 0 });
  });
});

describe('a nested call with a fallback', () => {
  test('is told how long it had', async () => {
    const { circuit, registry } = await withQueues({ timeout: 1000 });
    const fallback = ({ timeoutMs }) => timeoutMs;
    const inner = () => registry.getOrCreate('part').execute(never, { fallback });
    const [timeoutMs, took] = await timed(circuit.execute(() => sleep(200).then(inner)));
    expect(Math.abs(timeoutMs - (took - 200))).toBeLessThanOrEqual(1);
  });

  test('leaves no timer behind when it answers', async () => {
    const { circuit, registry } = await circuitWith({ timeout: 1000 });
    const part = registry.getOrCreate('part');
    await circuit.execute(() => part.execute(() => 'ok', { fallback: () => 'spare' }));
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('a probe', () => {
  test('lets through the calls that it makes on its own circuit, and no others', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 1, halfOpenMaxCalls: 1 });
    await fail(circuit);
    circuit.probeNow();
    const probe = circuit.execute(() => sleep(10).then(() => circuit.execute(() => 'inner')));
    expect(await begin(circuit).outcome).toMatchObject({ name: 'CircuitOpenError' });
    expect(await timed(probe)).toEqual(['inner', 10]);
  });
});

describe('a call that has timed out', () => {
  test('may clean up on the circuit that its timeout has opened', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 1, timeout: 100 });
    let cleanUp: Promise<unknown> | undefined;
    const work = async ({ signal }) => {
      await sleep(200, signal);
      cleanUp = outcomeOf(circuit.execute(() => 'rolled back'));
    };
    await timed(circuit.execute(work));
    expect(await cleanUp).toBe('rolled back');
  });

  test('has its next call rejected, with a warning that names the remedy', async () => {
    const { circuit, registry, logs, events } = await circuitWith({ timeout: 100 });
    const next = registry.getOrCreate('next');
    await timed(circuit.execute(() => sleep(200).then(() => next.execute(() => 'ok'))));
    expect(logs).toContainEqual(expect.stringMatching(/rejected before it started.*detached\(\)/));
    expect(events.filter(({ type }) => type === 'refused')).toMatchObject([
      { circuit: 'next', reason: 'cancelled' },
    ]);
  });

  test.each([
    ['is open', () => {}, 'ok'],
    ['has been read', (body) => body.resume(), 'CallTimeoutError'],
    ['has been destroyed', (body) => body.destroy(), 'CallTimeoutError'],
  ])('while a body that it got %s, has its next call end with %s', async (_, use, expected) => {
    const { circuit, registry } = await circuitWith({ timeout: 100 });
    const http = registry.getOrCreate('http');
    const request = ({ signal }) => {
      signal.addEventListener('abort', () => {});
      return { body: Readable.from(['text'], { autoDestroy: false }) };
    };
    let next: Promise<unknown> | undefined;
    const work = async () => {
      use((await http.execute(request)).body);
      await sleep(200);
      next = http.execute(() => 'ok').catch(({ name }) => name);
    };
    await timed(circuit.execute(work));
    expect(await next).toBe(expected);
  });

  test('aborts the signal of a nested call with a timeout whose body is still open', async () => {
    const { circuit, registry } = await circuitWith({ timeout: 100 });
    const signals: AbortSignal[] = [];
    const get = (answer) =>
      registry
        .getOrCreate('http')
        .execute(({ signal }) => (signals.push(signal), answer), { timeout: 50 });
    const work = () => Promise.all([get(new Response('text')), get('read'), never()]);
    await timed(circuit.execute(work));
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  });
});

test('a cancellation reaches the end of a chain of 3,000 nested calls', async () => {
  const { circuit } = await circuitWith();
  let innermost;
  const nest = (depth) =>
    circuit.execute(
      async ({ signal }) => {
        await Promise.resolve();
        return depth > 0 ? nest(depth - 1) : ((innermost = signal), never());
      },
      { timeout: '1h' },
    );
  const caller = new AbortController();
  void outcomeOf(circuit.execute(() => nest(3000), { signal: caller.signal }));
  await tick();
  caller.abort();
  await tick();
  expect(innermost.aborted).toBe(true);
});

test("on real timers, a nested call's answer that is waiting at its cutoff is not replaced", async () => {
  const { registry } = await boot({ circuits: { page: { timeout: 60 }, part: {} } });
  const part = () =>
    registry.get('part').execute(() => sleep(59, 'ok'), { fallback: () => 'spare' });
  const page = registry.get('page').execute(part);
  // Every timer falls due while the event loop is blocked.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 70);
  expect(await page).toBe('ok');
  await new Promise((resolve) => setImmediate(resolve));
  expect(totalsOf(registry.get('part'))).toMatchObject({ successes: 1, timeouts: 0 });
});

test('a nested call whose failure opens the circuit has its retry refused, however long that lasts', async () => {
  const { circuit, registry } = await circuitWith({ failureThreshold: 1, openDuration: '1h' });
  const inner = () => circuit.execute(() => Promise.reject(boom), { retry: true });
  const [error] = await timed(registry.getOrCreate('page').execute(inner, { timeout: '1m' }));
  expect(error).toMatchObject({ name: 'CircuitOpenError', cause: boom });
});

test("a call that was running at its caller's deadline does not count as refused", async () => {
  const { circuit } = await circuitWith();
  await timed(circuit.execute(never, { signal: deadline(100) }));
  expect(totalsOf(circuit)).toMatchObject({ failures: 1, refused: 0 });
});
