// At the edges of a call: what it leaves behind, and what happens when user code steps in.
import { getEventListeners } from 'node:events';
import { Readable } from 'node:stream';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { of, Subject } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import {
  begin,
  boom,
  circuitWith,
  deferred,
  fail,
  never,
  outcomeOf,
  sleep,
  succeed,
} from '../support/calls.js';
import { serviceOf, totalsOf } from '../support/services.js';

const failing = () => Promise.reject(new Error('down'));

describe('a bulkhead', () => {
  const bulkhead = { maxConcurrent: 1, maxQueue: 2 };

  test('keeps the order of its queue through a change of state', async () => {
    const { circuit } = await circuitWith({ bulkhead });
    const calls = [begin(circuit), begin(circuit), begin(circuit)];
    circuit.reset();
    await calls[0].succeed();
    expect(calls.map(({ started }) => started)).toEqual([true, true, false]);
  });

  test('hands a slot on at once', async () => {
    const { circuit } = await circuitWith({ bulkhead });
    const source = new Subject();
    circuit.execute$(() => source).subscribe();
    const next = begin(circuit);
    source.complete();
    expect(next.started).toBe(true);
  });

  test('keeps its key from eviction while work that has timed out holds a slot', async () => {
    const { circuit } = await circuitWith({ bulkhead, timeout: 10, maxKeys: 2 });
    begin(circuit.forKey('held'));
    await tick(10);
    for (const key of ['free', 'new']) await succeed(circuit.forKey(key));
    expect(circuit.forKey('held').snapshot().bulkhead!.active).toBe(1);
    expect(totalsOf(circuit.forKey('free')).successes).toBe(0);
  });
});

describe.each([false, '1h'] as const)('with timeout: %s', (timeout) => {
  test('a call earns its share of a retry once, and time earns one in 10 s', async () => {
    const retry = { attempts: 9, delay: 0 };
    const retryBudget = { ratio: 0.5, burst: 2 };
    const { circuit } = await circuitWith({ timeout, retry, retryBudget, failureThreshold: 99 });
    async function retries() {
      const work = vi.fn(failing);
      void outcomeOf(circuit.execute(work));
      await tick(20);
      return work.mock.calls.length - 1;
    }
    await tick(60_000);
    expect([await retries(), await retries(), await retries()]).toEqual([2, 0, 1]);
    await succeed(circuit, 3);
    expect(await retries()).toBe(2);
    await tick(5000);
    expect(await retries()).toBe(1);
    circuit.configure({ retryBudget: false });
    expect(await retries()).toBe(8);
  });

  test('an answer that passes through two calls counts for both', async () => {
    const { circuit } = await circuitWith({ timeout });
    const notFound = Object.assign(new Error('no such user'), { status: 404 });
    await circuit.execute(() => circuit.execute(() => ({})));
    await outcomeOf(circuit.execute(() => circuit.execute(() => Promise.reject(notFound))));
    expect(totalsOf(circuit)).toMatchObject({ successes: 4, ignored: 0 });
  });

  test('a value that counts as a failure is still returned, not thrown', async () => {
    const { circuit } = await circuitWith({ timeout, classifyResult: () => 'failure' });
    expect(await circuit.execute(() => 'poor')).toBe('poor');
  });

  test("a nested call's refusal has the outer fallback, and a returned one has none", async () => {
    const { circuit } = await circuitWith({ timeout });
    const inner = circuit.forKey('a');
    inner.forceOpen();
    const fallback = () => 'spare';
    expect(await circuit.execute(() => inner.execute(never), { fallback })).toBe('spare');
    expect(await circuit.execute(() => succeed(inner), { fallback })).toHaveProperty('code');
  });

  test('a response is left unread for its caller', async () => {
    const { circuit } = await circuitWith({ timeout });
    const response = await circuit.execute(() => new Response('body'));
    await tick();
    expect(await response.text()).toBe('body');
  });
});

describe('a call that nothing can cancel', () => {
  const rateLimit = { limit: 9, per: 10 };

  test('has no current signal, whatever its limiters', async () => {
    const { circuit } = await circuitWith({ rateLimit });
    expect(await circuit.execute(currentSignal)).toBeUndefined();
  });

  test("shares the enclosing call's signal, unlike one that can be", async () => {
    const { circuit } = await circuitWith();
    const shares = (options) =>
      circuit.execute(
        async ({ signal }) => signal === (await circuit.execute(currentSignal, options)),
        { timeout: 50 },
      );
    expect([await shares({}), await shares({ timeout: 10 })]).toEqual([true, false]);
  });
});

describe('a cancelled call', () => {
  test.each([
    ['after it has ended', {}, (call) => call.succeed()],
    ['after it was refused', { bulkhead: { maxConcurrent: 1 } }, (call) => call.outcome],
  ])("is not listening to its caller's signal %s", async (_, options, end) => {
    const { circuit } = await circuitWith(options);
    const { signal } = new AbortController();
    begin(circuit);
    await end(begin(circuit, { signal }));
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('leaves no timer for its hedge', async () => {
    const { circuit } = await circuitWith();
    const caller = new AbortController();
    begin(circuit, { signal: caller.signal, hedge: { delay: 50 } });
    caller.abort();
    expect(vi.getTimerCount()).toBe(0);
  });

  test('does not run or keep the place of a probe, if a listener cancels it as it asks', async () => {
    const { circuit, registry } = await circuitWith({ failureThreshold: 1, openDuration: 100 });
    await fail(circuit);
    vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 100);
    const caller = new AbortController();
    registry.on('half-opened', () => caller.abort('gone'));
    const call = begin(circuit, { signal: caller.signal });
    expect([await call.outcome, call.started, begin(circuit).started]).toEqual([
      'gone',
      false,
      true,
    ]);
  });

  test('has one answer if its classifier cancels it', async () => {
    const caller = new AbortController();
    const classifyResult = () => caller.abort('gone');
    const { circuit } = await circuitWith({ classifyResult });
    const heard: unknown[] = [];
    const hear = (each) => heard.push(each);
    circuit
      .execute$(() => of('ok'), { signal: caller.signal })
      .subscribe({ next: hear, error: hear });
    expect(heard).toEqual(['gone']);
    expect(totalsOf(circuit)).toMatchObject({ ignored: 1, successes: 0 });
  });

  test('gives the calls in it an error that holds a reason which is none', async () => {
    const { circuit } = await circuitWith();
    const caller = new AbortController();
    let inner: any;
    void outcomeOf(
      circuit.execute(() => (inner = outcomeOf(circuit.execute(never))), { signal: caller.signal }),
    );
    caller.abort('gone');
    expect(await inner).toMatchObject({
      name: 'AbortError',
      message: 'The enclosing call was cancelled',
      cause: 'gone',
    });
  });

  test.each([
    [59_999, 'TIMEOUT'],
    [60_000, undefined],
  ])('rejects the next call of its work for a minute (%d ms)', async (ms, code) => {
    const { circuit, logs } = await circuitWith();
    let next: any;
    const work = () => sleep(10 + ms).then(() => (next = succeed(circuit)));
    void outcomeOf(circuit.execute(work, { timeout: 10 }));
    await tick(10 + ms);
    expect((await next).code).toBe(code);
    const warning =
      /rejected before it started, as the call .* was cancelled\. Wrap .* in detached\(\)/;
    expect(logs.some((line) => warning.test(line))).toBe(code !== undefined);
  });

  test('leaves its own reason to a call that its abort listener cancels', async () => {
    const { circuit } = await circuitWith();
    const [late, other] = [deferred(), new AbortController()];
    const bystander = begin(circuit, { signal: other.signal });
    const work = ({ signal }) => (
      signal.addEventListener('abort', () => other.abort('own')),
      late.promise
    );
    void outcomeOf(circuit.execute(work, { timeout: 10 }));
    await tick(10);
    expect(await bystander.outcome).toBe('own');
  });

  test('has the body of a response that comes too late cancelled', async () => {
    const { circuit } = await circuitWith({ timeout: 10 });
    const call = begin(circuit);
    await tick(10);
    const response = new Response('body');
    await call.succeed(response);
    await tick();
    expect(response.bodyUsed).toBe(true);
  });

  test('aborts the signal of work that has returned', async () => {
    const { circuit } = await circuitWith();
    const caller = new AbortController();
    const given = await circuit.execute(({ signal }) => signal, { signal: caller.signal });
    caller.abort('gone');
    expect(given.reason).toBe('gone');
  });
});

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

describe('a thrown text', () => {
  test('counts again around a call that threw another', async () => {
    const { circuit } = await circuitWith({ timeout: '1h' });
    const inner = () => circuit.execute(() => Promise.reject('inner'));
    await outcomeOf(circuit.execute(() => inner().catch(() => Promise.reject('outer'))));
    expect(totalsOf(circuit).failures).toBe(2);
  });

  test('counts for each of two unrelated calls that throw the same', async () => {
    const { circuit } = await circuitWith();
    for (const call of [begin(circuit), begin(circuit)].reverse()) await call.fail('down');
    expect(totalsOf(circuit).failures).toBe(2);
  });
});
