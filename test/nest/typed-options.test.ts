import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { circuitWith } from '../support/calls.js';

test.each([
  [{ timeout: ' 2S ' }, { timeout: 2000 }],
  [{ timeout: 'False\n' }, { timeout: false }],
  [{ failureThreshold: ' 5 ' }, { failureThreshold: 5 }],
  [{ failureRateThreshold: '40%' }, { failureRateThreshold: 40 }],
  [{ slowCallRateThreshold: ' 12.5 % ' }, { slowCallRateThreshold: 12.5 }],
  [{ retryBudget: { ratio: '20%' } }, { retryBudget: { ratio: 0.2 } }],
  [
    { critical: '1', enforce: '0' },
    { critical: true, enforce: false },
  ],
  [
    { critical: ' TRUE', retry: '0' },
    { critical: true, retry: false },
  ],
  [{ openDuration: ' Auto ' }, { openDuration: 'auto' }],
  [
    { slidingWindow: { type: 'TIME ', size: '1m' } },
    { slidingWindow: { type: 'time', size: 60_000 } },
  ],
  [
    { slidingWindow: { type: 'Count', size: '30' } },
    { slidingWindow: { type: 'count', size: 30 } },
  ],
])('%j is read as meant', async (typed, meant) => {
  const { circuit } = await circuitWith(typed);
  expect(circuit.options()).toMatchObject(meant);
});

test.each([
  [{ failureThreshold: '50%' }, "failureThreshold is '50%', but must be a whole number"],
  [{ failureRateThreshold: '150%' }, "is '150%', but must be a number from 1 to 100"],
  [{ retryBudget: { ratio: '%' } }, "retryBudget.ratio is '%', but must be a number"],
  [{ timeout: '0' }, "timeout is '0', but must be a duration from 1 ms"],
  [{ enforce: ' Maybe' }, "enforce is ' Maybe', but must be true or false"],
])('%j is refused, and quoted as it was typed', async (typed, message) => {
  await expect(boot({ circuits: { dep: typed } })).rejects.toThrow(message);
});

test.each([
  [{ logs: 'pretty' }, "logs is 'pretty', but must be true or false, or 'text' or 'json'"],
  [{ interceptor: 'guard' }, "interceptor is 'guard', but must be true or false, or 'filter'"],
])('the module refuses %j', async (options, message) => {
  await expect(boot(options)).rejects.toThrow(message);
});

test('options() is plain JSON with the defaults, follows configure, and is a copy', async () => {
  const { circuit } = await circuitWith({
    adaptive: false,
    classifyError: () => undefined,
    retry: { retryIf: () => true },
  });
  const options = circuit.options();
  expect(JSON.parse(JSON.stringify(options))).toStrictEqual(options);
  expect(options).toMatchObject({
    failureThreshold: 10,
    classifyError: 'function',
    retry: { attempts: 3, retryIf: 'function' },
  });
  expect(options).not.toHaveProperty('timeout');

  options.slidingWindow.size = 1;
  circuit.configure({ timeout: '1s' });
  expect(circuit.forKey('acme').options()).toMatchObject({
    timeout: 1000,
    slidingWindow: { size: 100 },
  });
});

test.each([0, '0', ' 0% '])(
  'a fault with a failureRate of %j fails nothing',
  async (failureRate) => {
    const { registry } = await boot({ allowFaults: '1', circuits: { dep: {} } });
    registry.get('dep').inject({ failureRate, duration: '1s' });
    expect(await registry.get('dep').execute(() => 'ok')).toBe('ok');
  },
);
