import { getEventListeners } from 'node:events';
import { currentSignal } from 'nestjs-circuit-breaker';
import { of } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import {
  begin,
  circuitWith,
  deferred,
  fail,
  never,
  outcomeOf,
  sleep,
  succeed,
} from '../support/calls.js';
import { totalsOf } from '../support/services.js';

describe('a call that nothing can cancel', () => {
  const rateLimit = { limit: 9, per: 10 };

  test('has no current signal, whatever its limiters', async () => {
    const { circuit } = await circuitWith({ rateLimit, adaptive: false });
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
