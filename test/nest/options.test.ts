import { Controller, Injectable } from '@nestjs/common';
import { CircuitBreaker, CircuitBreakerModule } from 'nestjs-circuit-breaker';
import { firstValueFrom, of } from 'rxjs';
import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { circuitWith, fail } from '../support/calls.js';

function service(...args: any[]) {
  @Injectable()
  class Shop {
    @((CircuitBreaker as any)(...args))
    async pay() {}
  }
  return Shop;
}

test.each([
  [{ failureTreshold: 5 }, "there is no option 'failureTreshold'; the known options are"],
  [
    { failureThreshold: NaN },
    'failureThreshold is NaN, but must be a whole number from 1 to 1000000',
  ],
  [{ failureThreshold: 0 }, 'failureThreshold is 0, but must be a whole number from 1'],
  [{ successThreshold: 1.5 }, 'successThreshold is 1.5, but must be a whole number'],
  [{ maxKeys: null }, 'maxKeys is null, but must be a whole number'],
  [
    { failureRateThreshold: 0.5 },
    'failureRateThreshold is 0.5, but must be a number from 1 to 100 (a percentage: 50 means half)',
  ],
  [
    { slowCallRateThreshold: 101 },
    'slowCallRateThreshold is 101, but must be a number from 1 to 100',
  ],
  [
    { timeout: 'soon' },
    "timeout is 'soon', but must be a duration from 1 ms to 24 days, like 250 or '2s', or false",
  ],
  [{ timeout: '25 days' }, "timeout is '25 days', but must be a duration from 1 ms to 24 days"],
  [
    { openDuration: -1 },
    "openDuration is -1, but must be a duration from 1 ms to 24 days, like 250 or '2s', or 'auto', or { initial, max, factor }",
  ],
  [
    { openDuration: { initial: '2s', max: '1s' } },
    'openDuration.max is 1000, but must be at least openDuration.initial (2000)',
  ],
  [
    { slidingWindow: { type: 'calls', size: 5 } },
    "slidingWindow.type is 'calls', but must be 'count' or 'time'",
  ],
  [{ slidingWindow: 5 }, 'slidingWindow is 5, but must be an object'],
  [{ minimumCalls: 101 }, 'minimumCalls is 101, but must be at most slidingWindow.size (100)'],
  [{ retry: { atempts: 2 } }, "there is no option 'retry.atempts'; the known options are attempts"],
  [{ bulkhead: {} }, 'bulkhead.maxConcurrent is undefined, but must be set'],
  [{ retry: { attempts: 0 } }, 'retry.attempts is 0, but must be a whole number from 1 to 100'],
  [{ retry: 3 }, 'retry is 3, but must be true or false, or an object'],
  [{ retryBudget: { ratio: 10 } }, 'retryBudget.ratio is 10, but must be a number from 0 to 1'],
  [{ critical: 'yes' }, "critical is 'yes', but must be true or false"],
  [{ classifyError: 'ignored' }, "classifyError is 'ignored', but must be a function"],
  [{ failureThreshold: false, failureRateThreshold: false }, 'no rule opens the circuit'],
])('%j is refused in the module, in a decorator and at run time', async (options: any, message) => {
  const { registry } = await boot();
  for (const attempt of [
    () => boot({ circuits: { pay: options } }),
    () => boot({}, { providers: [service('pay', options)] }),
    async () => registry.getOrCreate('pay', options),
  ]) {
    const error = await attempt().catch((thrown) => thrown);
    expect(error.message).toMatch(/^Circuit "pay"/);
    expect(error.message).toContain(message);
  }
  expect(registry.has('pay')).toBe(false);
});

test.each([
  [{ defaults: { timeout: 0 } }, 'CircuitBreakerModule: defaults.timeout is 0'],
  [{ defaults: { minimumCalls: 500 } }, 'in defaults: minimumCalls is 500'],
  [{ circuit: {} }, "there is no option 'circuit'"],
  [{ circuits: { '': {} } }, "name is '', but must be a text of 1 to 200 characters"],
  [{ store: {} }, 'store is {}, but must be a RedisCircuitStore'],
])('the module refuses %j', async (options, message) => {
  await expect(boot(options)).rejects.toThrow(message);
});

test('the module refuses to be registered twice', async () => {
  await expect(boot({}, { imports: [CircuitBreakerModule.forRoot()] })).rejects.toThrow(
    'registered twice',
  );
});

test.each([
  [
    ['pay', { fallback: 'flatRat' }],
    "on Shop.pay: fallback is 'flatRat', but must be a method of Shop",
  ],
  [[{ returns: 'value' }], 'Circuit "Shop.pay" on Shop.pay: returns is \'value\''],
  [[5], 'name is 5, but must be a text'],
  [['pay', 5], 'options is 5, but must be an object'],
])('the decorator refuses %j at boot', async (args, message) => {
  await expect(boot({}, { providers: [service(...args)] })).rejects.toThrow(message);
});

test.each([{ retry: true }, { key: () => '' }, { fallback: () => 1 }])(
  'a class refuses %o',
  async (options) => {
    @CircuitBreaker(options)
    @Controller()
    class Routes {}
    await expect(boot({}, { controllers: [Routes] })).rejects.toThrow('left out on a class');
  },
);

test('the decorator is refused on a plain class, and on a static method', async () => {
  @CircuitBreaker()
  @Injectable()
  class Plain {}
  await expect(boot({}, { providers: [Plain] })).rejects.toThrow(
    'is no controller, resolver or gateway',
  );
  expect(() => CircuitBreaker()(Plain, 'make', { value: async () => {} })).toThrow(
    'needs an instance method',
  );
});

test('two values for one option name both places, and equal values agree', async () => {
  const circuits = { pay: { openDuration: '1s', timeout: 5 } };
  await expect(
    boot({ circuits }, { providers: [service('pay', { openDuration: '2s' })] }),
  ).rejects.toThrow(
    'Circuit "pay": openDuration is 1000 in CircuitBreakerModule and 2000 in Shop.pay',
  );
  const { registry } = await boot(
    { circuits, defaults: { failureThreshold: 9 } },
    { providers: [service('pay', { openDuration: 1000, timeout: 9, failureThreshold: 1 })] },
  );
  await fail(registry.get('pay'));
  expect(registry.get('pay').state).toBe('open');
});

test('options may be texts from the environment, or unset', async () => {
  const { circuit } = await circuitWith({
    failureThreshold: '2',
    openDuration: '1500',
    enforce: 'true',
    timeout: 'false',
    retry: 'false',
    successThreshold: undefined,
  });
  expect(await fail(circuit, 3)).toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: 1500 });
});

test('bad arguments at run time give an error, and count for nothing', async () => {
  const { circuit, registry } = await circuitWith();
  await expect(circuit.execute(() => 1, { timeout: -1 })).rejects.toThrow(
    'Circuit "dep": timeout is -1',
  );
  await expect(circuit.execute(Promise.resolve() as any)).rejects.toThrow('but must be a function');
  await expect(
    firstValueFrom(circuit.execute$(() => of(1), { signal: {} as any })),
  ).rejects.toThrow('an AbortSignal');
  expect(() => registry.on('open' as any, () => {})).toThrow(
    "type is 'open', but must be one of opened,",
  );
  expect(circuit.snapshot().window.calls).toBe(0);
});

test.each(['key', 'classifyError', 'classifyResult', 'fallbackIf', 'retry'])(
  'an async function in %s fails the boot, as its answer would come too late',
  async (option) => {
    const late = async () => true;
    @Injectable()
    class Service {
      @CircuitBreaker('dep', { [option]: option === 'retry' ? { retryIf: late } : late })
      async call() {}
    }
    await expect(boot({}, { providers: [Service] })).rejects.toThrow(
      'a function that is not async',
    );
  },
);

test('a key that is a promise is logged, and its calls share the named circuit', async () => {
  @Injectable()
  class Service {
    @CircuitBreaker('dep', { failureThreshold: 2, key: () => Promise.reject(new Error('late')) })
    async call() {
      throw new Error('down');
    }
  }
  const { app, registry, logs } = await boot({}, { providers: [Service] });
  await Promise.allSettled([app.get(Service).call(), app.get(Service).call()]);
  expect(registry.get('dep').state).toBe('open');
  expect(logs).toContainEqual(expect.stringContaining('A key cannot be a promise'));
});
