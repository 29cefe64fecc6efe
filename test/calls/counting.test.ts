import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, never, outcomeOf, succeed } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

const failing = () => Promise.reject(new Error('down'));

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
