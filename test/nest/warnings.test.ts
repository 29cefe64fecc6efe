import { describe, expect, test } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { boom, never, outcomeOf } from '../support/calls.js';

async function start(options) {
  useFakeTime();
  const { registry, logs } = await boot({ circuits: { dep: { timeout: false, ...options } } });
  return { circuit: registry.get('dep'), logs };
}

describe.each([
  [{ bulkhead: { maxConcurrent: 1 } }, 'as its bulkhead is full'],
  [{ rateLimit: { limit: 1, per: '1h' } }, 'as its rateLimit has no room'],
])('with %j', (options, cause) => {
  const line = expect.stringContaining(`warn: Circuit "dep": a call was refused, ${cause}.`);

  test('refusals get one line a minute, whatever their keys', async () => {
    const { circuit, logs } = await start(options);
    const call = (key) => void outcomeOf(circuit.forKey(key).execute(never));
    ['a', 'b'].forEach(call);
    expect(logs).toEqual([]);
    ['a', 'a', 'b'].forEach(call);
    await tick(60_000);
    expect(logs).toEqual([line]);
    call('b');
    await tick();
    expect(logs).toEqual([line, line]);
  });

  test('a call that a dry run lets through gets none', async () => {
    const { circuit, logs } = await start({ ...options, enforce: false });
    for (let i = 0; i < 3; i++) void circuit.execute(never);
    await tick();
    expect(logs).toEqual([]);
  });
});

test('a spent retry budget gets one line', async () => {
  const { circuit, logs } = await start({
    retry: { attempts: 2, delay: 0 },
    retryBudget: { ratio: 0, burst: 1 },
  });
  const fail = async () => {
    void outcomeOf(circuit.execute(() => Promise.reject(boom)));
    await tick(10);
  };
  await fail();
  expect(logs).toEqual([]);
  await fail();
  await fail();
  expect(logs).toEqual([expect.stringMatching(/"dep": a call was not retried.*retryBudget/)]);
});

test.each([
  [{ limit: 10, per: '1s' }, [expect.stringMatching(/"dep": a call has a cost.*weighted: true/)]],
  [
    [
      { limit: 10, per: '1s' },
      { limit: 10, per: '1s', weighted: true },
    ],
    [],
  ],
  [false, []],
])('a cost gets a line only if rateLimit leaves it out: %j', async (rateLimit, lines) => {
  const { circuit, logs } = await start({ rateLimit });
  expect(await circuit.execute(() => 'ok', { cost: 3 })).toBe('ok');
  expect(logs).toEqual(lines);
});

test.each([
  [{ defaults: { timout: '1s' } }, /no option 'defaults.timout'.*\. Did you mean timeout\?$/],
  [{ defaults: { tries: 3 } }, /no option 'defaults.tries'; the known options are [\w, ]+\.$/],
  [{ defaults: { retries: 3 } }, /Did you mean retry\?$/],
  [{ defaults: { concurrency: 3 } }, /Did you mean bulkhead\?$/],
  [{ timeout: '1s' }, /no option 'timeout'.*A circuit's options belong in defaults/],
  [{ defaults: { retry: 3 } }, /an object like { attempts: 3 }\.$/],
  [{ defaults: { bulkhead: 10 } }, /an object, with options from maxConcurrent, maxQueue/],
])('the error for %j says what to write', async (options, message) => {
  await expect(boot(options)).rejects.toThrow(message);
});
