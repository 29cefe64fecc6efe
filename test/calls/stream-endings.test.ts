import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, never, outcomeOf } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

function endless() {
  const closed = vi.fn();
  async function* source() {
    try {
      for (;;) yield 'item';
    } finally {
      closed();
    }
  }
  return { source, closed };
}

describe('a stream whose reader has been away for over a minute', () => {
  test("is still closed by its caller's signal", async () => {
    const { circuit } = await circuitWith();
    const { source, closed } = endless();
    const caller = new AbortController();
    const stream = circuit.stream(source, { signal: caller.signal });
    await Promise.all([stream.next(), tick(61_000)]);
    caller.abort();
    await tick();
    expect(closed).toHaveBeenCalledOnce();
    expect(await outcomeOf(stream.next())).toBe(caller.signal.reason);
  });

  test('is still closed by the timeout of the call that made it', async () => {
    const { circuit, registry } = await circuitWith();
    const { source, closed } = endless();
    let stream;
    const work = () => (stream = circuit.stream(source)).next().then(never);
    void outcomeOf(registry.getOrCreate('page').execute(work, { timeout: '2m' }));
    await tick(120_000);
    expect(closed).toHaveBeenCalledOnce();
    expect(await outcomeOf(stream.next())).toMatchObject({ name: 'CallTimeoutError' });
  });

  test('is still closed by the shutdown, and says why', async () => {
    const { circuit, app } = await circuitWith();
    const stream = circuit.stream(endless().source);
    await Promise.all([stream.next(), tick(61_000)]);
    await app.close();
    expect(await outcomeOf(stream.next())).toMatchObject({ message: 'The app has shut down' });
  });

  test('does not keep its key from being forgotten, however often that happens', async () => {
    const { circuit } = await circuitWith({ maxKeys: 2 });
    const stream = circuit.forKey('a').stream(endless().source);
    for (let i = 0; i < 2; i++) await Promise.all([stream.next(), tick(61_000)]);
    await stream.return();
    for (const key of ['b', 'c', 'd']) await circuit.forKey(key).execute(() => 'ok');
    expect(circuit.keys().map(({ key }) => key)).toEqual(['c', 'd']);
  });

  test("that has ended does not swallow its enclosing call's cancellation", async () => {
    const { circuit, registry } = await circuitWith();
    let next: Promise<unknown> | undefined;
    async function work() {
      const stream = circuit.stream(endless().source);
      await stream.next();
      await new Promise((resolve) => setTimeout(resolve, 61_000));
      await stream.return();
      await new Promise((resolve) => setTimeout(resolve, 60_000));
      next = outcomeOf(circuit.execute(() => 'ok'));
    }
    void outcomeOf(registry.getOrCreate('page').execute(work, { timeout: '2m' }));
    await tick(122_000);
    expect(await next).toMatchObject({ name: 'CallTimeoutError' });
  });
});

test('a stream whose classifier cancels it at its first item gives no item', async () => {
  const caller = new AbortController();
  const { circuit } = await circuitWith({ classifyResult: () => caller.abort() });
  const stream = circuit.stream(endless().source, { signal: caller.signal });
  expect(await outcomeOf(stream.next())).toBe(caller.signal.reason);
  await tick();
  expect([totalsOf(circuit).ignored, vi.getTimerCount()]).toEqual([1, 0]);
});
