import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { firstValueFrom, NEVER } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, boom, circuitWith, never, outcomeOf, sleep, timed } from '../support/calls.js';
import { drain, serviceOf, totalsOf } from '../support/services.js';

const spare = { fallback: () => 'spare' };

/** A circuit `dep`, and a page with a timeout of 2 s to call it from. */
async function pageWith(options = {}) {
  const setUp = await circuitWith(options);
  const page = setUp.registry.getOrCreate('page', { timeout: 2000 });
  return { ...setUp, page, inPage: (work) => timed(page.execute(work)) };
}

test('a hung optional part costs 100 pages that part, and opens only its own circuit', async () => {
  class Shop {
    @CircuitBreaker('page')
    async page() {
      return { product: await sleep(20, 'lamp'), reviews: await this.reviews() };
    }

    @CircuitBreaker('reviews', { fallback: () => [] })
    async reviews(): Promise<unknown> {
      return never();
    }
  }
  const { service, registry } = await serviceOf(Shop, { defaults: { timeout: '2s' } });
  const pages: unknown[] = [];
  for (let i = 0; i < 100; i++) {
    pages.push(outcomeOf(service.page()));
    await tick(50);
  }
  await tick(2000);
  expect(await Promise.all(pages)).toEqual(Array(100).fill({ product: 'lamp', reviews: [] }));
  expect(totalsOf(registry.get('page'))).toMatchObject({ successes: 100, failures: 0 });
  expect(registry.get('reviews').state).not.toBe('closed');
});

describe('a nested call with a fallback', () => {
  test.each([
    ['promise', (circuit) => circuit.execute(never, spare)],
    ['Observable', (circuit) => firstValueFrom(circuit.execute$(() => NEVER, spare))],
    ['stream', async (circuit) => (await drain(circuit.stream(never, spare)))[0]],
    ['hedged call', (circuit) => circuit.execute(never, { ...spare, hedge: { delay: 10 } })],
  ])('times out as a %s within a twentieth of the deadline', async (_, call) => {
    const { circuit, inPage } = await pageWith();
    expect(await inPage(() => call(circuit))).toEqual(['spare', 1925]);
    expect(totalsOf(circuit)).toMatchObject({ timeouts: 1, failures: 1, fallbacks: 1 });
    expect(vi.getTimerCount()).toBe(0);
  });

  test("has its own signal aborted with its own timeout, and leaves the page's alone", async () => {
    const { circuit, inPage } = await pageWith();
    const [[error, part, page]] = await inPage(async ({ signal }) => {
      const call = begin(circuit, { fallback: (error) => error });
      return [await call.outcome, call.context.signal, signal];
    });
    expect(error).toMatchObject({ code: 'TIMEOUT', circuit: 'dep', timeoutMs: 1925 });
    expect([part.reason, page.aborted]).toEqual([error, false]);
  });

  test.each([
    [900, { failures: 1, ignored: 0 }],
    [1000, { failures: 0, ignored: 1 }],
  ])('that starts after %d ms counts as %j', async (delay, totals) => {
    const { circuit, inPage } = await pageWith();
    await inPage(() => sleep(delay).then(() => circuit.execute(never, spare)));
    expect(totalsOf(circuit)).toMatchObject(totals);
  });

  test('leaves time for the parts that follow it', async () => {
    const { circuit, inPage } = await pageWith();
    const part = (work) => circuit.execute(work, spare);
    const page = async () => [
      await part(never),
      await part(() => sleep(10, 'b')),
      await part(never),
    ];
    expect((await inPage(page))[0]).toEqual(['spare', 'b', 'spare']);
  });

  test('answers before the fallbacks further out, through calls that have none', async () => {
    const { circuit, inPage } = await pageWith({ timeout: 2000 });
    const part = () => circuit.execute(() => circuit.execute(never, spare));
    const section = () => circuit.execute(part, { fallback: () => 'no section' });
    expect(await inPage(section)).toEqual(['spare', 1906]);
  });

  test('keeps nineteen twentieths of the time at any depth', async () => {
    const { circuit, inPage } = await pageWith();
    const nest = (depth) =>
      circuit.execute(() => (depth ? nest(depth - 1) : sleep(1899, 'ok')), spare);
    expect(await inPage(() => nest(100))).toEqual(['ok', 1899]);
  });

  test.each([
    ['a queue', { bulkhead: { maxConcurrent: 1, maxQueue: 1 } }],
    ['maxWait', { bulkhead: { maxConcurrent: 1 }, maxWait: '1m' }],
  ])('is taken out of %s in time, and counts as refused', async (_, options) => {
    const { circuit, inPage } = await pageWith(options);
    begin(circuit);
    expect(await inPage(() => circuit.execute(never, spare))).toEqual(['spare', 1925]);
    expect(totalsOf(circuit)).toMatchObject({ refused: 1, failures: 0, timeouts: 0 });
  });

  test('waits for its end if it is cooperative', async () => {
    const { circuit, inPage } = await pageWith({ cooperative: true });
    const work = ({ signal }) => sleep(1950).then(() => signal.throwIfAborted());
    expect(await inPage(() => circuit.execute(work, spare))).toEqual(['spare', 1950]);
  });

  test.each([
    ['has ended', (page, work) => page.execute(work)],
    [
      'is a stream that has given its first item',
      (page, work) =>
        drain(
          page.stream(async function* () {
            yield await work();
            await sleep(9000);
          }),
        ),
    ],
  ])('runs on once the enclosing call %s', async (_, enclose) => {
    const { circuit, page } = await pageWith();
    let background: any;
    const section = () => circuit.execute(() => sleep(5000, 'done'), spare);
    await timed(enclose(page, () => void (background = circuit.execute(section, spare))));
    expect(await background).toBe('done');
  });

  test('has no deadline if it is detached', async () => {
    const { circuit, inPage } = await pageWith({ detached: true });
    await inPage(() => circuit.execute(() => sleep(5000), spare));
    expect(totalsOf(circuit)).toMatchObject({ successes: 1, timeouts: 0 });
  });

  test('answers first after a stall of the event loop that passes both deadlines', async () => {
    const { registry } = await boot({ circuits: { page: { timeout: 400 }, dep: {} } });
    const page = registry.get('page').execute(() => registry.get('dep').execute(never, spare));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 402);
    expect(await page).toBe('spare');
  });
});

test('a nested call without a fallback has all of the time', async () => {
  const { circuit, inPage } = await pageWith();
  expect(await inPage(() => circuit.execute(() => sleep(1999, 'ok')))).toEqual(['ok', 1999]);
});

describe('a retry that would start after the deadline', () => {
  const unavailable = Object.assign(new Error('unavailable'), { status: 503 });

  test('is skipped, so the caller gets the real error at once', async () => {
    const { circuit, registry } = await circuitWith({ retry: { delay: 600, jitter: false } });
    const outer = registry.getOrCreate('outer', { timeout: '1s' });
    const call = outer.execute(() => circuit.execute(() => Promise.reject(unavailable)));
    expect(await timed(call)).toEqual([unavailable, 600]);
    expect(totalsOf(circuit)).toMatchObject({ failures: 2, retries: 1 });
  });

  test('leaves a failed response to be read', async () => {
    const { circuit, inPage } = await pageWith({ retry: true });
    const busy = () => new Response('busy', { status: 503, headers: { 'retry-after': '3' } });
    const [response, ms] = await inPage(() => circuit.execute(busy));
    expect([await response.text(), ms]).toEqual(['busy', 0]);
  });

  test('gives way to the fallback', async () => {
    const { circuit, inPage } = await pageWith({ retry: { delay: 1950, jitter: false } });
    const call = () => circuit.execute(() => Promise.reject(boom), { fallback: (error) => error });
    expect(await inPage(call)).toEqual([boom, 0]);
  });
});

describe('a wait that is known to end after the deadline', () => {
  const quota = (per) => ({ rateLimit: { limit: 1, per }, maxWait: '1m' });

  test.each([
    ['first in the queue', 1],
    ['behind others', 3],
  ])('is ended by that deadline, for a call that is %s', async (_, earlierCalls) => {
    const { circuit, inPage } = await pageWith(quota('3s'));
    for (let i = 0; i < earlierCalls; i++) void circuit.execute(() => 'ok');
    expect(await inPage(() => circuit.execute(never))).toMatchObject([{ code: 'TIMEOUT' }, 2000]);
    expect(totalsOf(circuit)).toMatchObject({ successes: earlierCalls, failures: 0 });
  });

  test('is made on an open circuit, by a call that outlives the enclosing one', async () => {
    const { circuit, page } = await pageWith({ maxWait: '1m', openDuration: '5s' });
    circuit.trip();
    const [call] = await page.execute(() => [circuit.execute(() => 'ok')]);
    expect(await timed(call)).toEqual(['ok', 5000]);
  });

  test('ends just before it, for a call with a fallback', async () => {
    const { circuit, inPage } = await pageWith(quota('3s'));
    await circuit.execute(() => 'ok');
    expect(await inPage(() => circuit.execute(never, spare))).toEqual(['spare', 1925]);
  });

  test('is not begun by a retry on an open circuit, which gives its last real error', async () => {
    const options = { maxWait: '1m', failureThreshold: 1, openDuration: '5s' };
    const { circuit, inPage } = await pageWith({ ...options, retry: { delay: 10, jitter: false } });
    const call = () =>
      circuit.execute(() => Promise.reject('down'), { fallback: (error) => error });
    expect(await inPage(call)).toEqual(['down', 0]);
  });

  test('is made if it ends in time', async () => {
    const { circuit, inPage } = await pageWith(quota('1s'));
    await circuit.execute(() => 'ok');
    expect((await inPage(() => circuit.execute(() => 'ok', spare)))[0]).toBe('ok');
  });
});
