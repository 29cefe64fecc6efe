import { ServiceUnavailableException } from '@nestjs/common';
import { CircuitOpenError, FailedResultError } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { boom, circuitWith, fail, never, timed } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

const coded = (code) => Object.assign(new Error(code), { code });
const deadlock = coded('40P01');
const classic = { failureThreshold: 2 };

describe('a retryable attempt', () => {
  test.each([classic, { ...classic, timeout: '1s' }, { adaptive: true }])(
    'counts as ignored (%j)',
    async (options) => {
      const { circuit } = await circuitWith(options);
      expect(await fail(circuit, 30, deadlock)).toBe(deadlock);
      expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { ignored: 30 } });
    },
  );

  test('is retried without the budget, and earns none by succeeding', async () => {
    const retryBudget = { ratio: 0, burst: 1 };
    const { circuit } = await circuitWith({ retry: { attempts: 4, delay: 0 }, retryBudget });
    const conflicting = vi.fn().mockRejectedValueOnce(deadlock).mockRejectedValueOnce(deadlock);
    const failing = vi.fn().mockRejectedValue(boom);
    const calls = async () => {
      await circuit.execute(failing).catch(() => {});
      await circuit.execute(conflicting);
      await circuit.execute(failing).catch(() => {});
    };
    await timed(calls());
    expect([conflicting.mock.calls.length, failing.mock.calls.length]).toEqual([3, 3]);
  });

  test('may be a value, by a classifier’s word, and gets the fallback', async () => {
    const { circuit } = await circuitWith({ retry: true, classifyResult: () => 'retryable' });
    const [error] = await timed(circuit.execute(() => 'pending', { fallback: (error) => error }));
    expect(error).toBeInstanceOf(FailedResultError);
    expect(error.result).toBe('pending');
    expect(totalsOf(circuit)).toMatchObject({ ignored: 3, failures: 0, retries: 2 });
    expect((await timed(circuit.execute(() => 'pending')))[0]).toBe('pending');
  });

  test('may be a timeout, by a classifier’s word', async () => {
    const options = { ...classic, timeout: '1s', retry: true, classifyError: () => 'retryable' };
    const { circuit } = await circuitWith(options);
    expect((await timed(circuit.execute(never)))[0].code).toBe('TIMEOUT');
    expect(totalsOf(circuit)).toMatchObject({ ignored: 3, failures: 0 });
  });
});

describe('a nested call that meets a conflict', () => {
  test.each([
    ['in a cooperative call', 'other', { cooperative: true }, {}, {}, 1],
    ['in a call on the same circuit', 'dep', { timeout: '1m' }, {}, {}, 1],
    ['where its circuit is cooperative', 'dep', {}, { cooperative: true }, {}, 1],
    ['that is cooperative itself', 'dep', { cooperative: true }, {}, { cooperative: true }, 3],
    ['that is detached', 'dep', { cooperative: true }, {}, { detached: true }, 3],
    ['in a call on another circuit', 'other', { timeout: '1m' }, {}, {}, 3],
  ])('%s', async (_, outerName, outer, ofCircuit, own, attempts) => {
    const { circuit, registry } = await circuitWith({ retry: true, ...ofCircuit });
    const statement = vi.fn().mockRejectedValue(deadlock);
    const transaction = () => circuit.forKey('acme').execute(statement, own);
    const call = registry.getOrCreate(outerName).execute(transaction, { ...outer, retry: false });
    expect((await timed(call))[0]).toBe(deadlock);
    expect(statement).toHaveBeenCalledTimes(attempts);
  });
});

test('a retry in a transaction that has failed gives the error from before it', async () => {
  const { circuit } = await circuitWith({ retry: { attempts: 5 } });
  const aftermath = coded('25P02');
  const statement = vi.fn().mockRejectedValueOnce(deadlock).mockRejectedValue(aftermath);
  expect((await timed(circuit.execute(statement)))[0]).toBe(deadlock);
  expect(statement).toHaveBeenCalledTimes(2);
  expect(await fail(circuit, 1, aftermath)).toBe(aftermath);
});

describe('an error that a fallback hides', () => {
  const readPrice = () => (undefined as any).price;
  const fallback = () => 'none';

  test('is logged with its stack once a minute, if no rule knows it', async () => {
    const { circuit, logs } = await circuitWith();
    const oneInFive = async () => {
      for (let i = 0; i < 50; i++) {
        const keyed = circuit.forKey(`${i % 2}`);
        await keyed.execute(i % 5 ? () => 'ok' : readPrice, { fallback });
      }
    };
    await oneInFive();
    expect(logs).toEqual([expect.stringMatching(/"dep".*TypeError.*price.*\n +at readPrice /)]);
    await timed(never());
    await oneInFive();
    expect(logs).toHaveLength(2);
  });

  test('is logged without the secrets and line breaks of its message', async () => {
    const { circuit, logs } = await circuitWith();
    const error = new Error('no https://bob:secret@shop.example/a?key=secret\n    at forged');
    await circuit.execute(() => Promise.reject(error), { fallback: async () => 'none' });
    expect(logs).toHaveLength(1);
    expect(logs[0]).not.toMatch(/secret|\n +at forged/);
  });

  test.each([
    ['a 503', new ServiceUnavailableException(), {}, fallback],
    ['a conflict', deadlock, {}, fallback],
    ['a refusal', new CircuitOpenError('inner'), {}, fallback],
    ['one that classifyError knows', boom, { classifyError: () => 'failure' }, fallback],
    ['one that is thrown again', boom, {}, (error) => Promise.reject(error)],
  ])('is not logged if it is %s', async (_, error, options, fallback) => {
    const { circuit, logs } = await circuitWith(options);
    await timed(circuit.execute(() => Promise.reject(error), { fallback }));
    expect([totalsOf(circuit).fallbacks, logs]).toEqual([1, []]);
  });
});
