import { Injectable } from '@nestjs/common';
import { CircuitBreaker, CircuitBreakerModule } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { against, expectWithin, failuresToOpen, limitEvents } from '../support/adaptive.js';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, circuitWith } from '../support/calls.js';
import { CAN_WAIT } from '../support/jobs.js';

const isAdaptive = (circuit) => circuit.options().adaptive;

const CLASSIC_RULES = {
  failureThreshold: 7,
  failureRateThreshold: 60,
  slidingWindow: { type: 'count', size: 50 },
  minimumCalls: 30,
  slowCallDuration: '3s',
  slowCallRateThreshold: 90,
  openDuration: '5s',
  halfOpenMaxCalls: 2,
  successThreshold: 2,
};

/** Each gives the circuit `dep`, with `options` in one layer. */
const LAYERS = {
  defaults: async (options) => (await boot({ defaults: options })).registry.getOrCreate('dep'),
  circuits: async (options) => (await boot({ circuits: { dep: options } })).registry.get('dep'),
  getOrCreate: async (options) => (await boot()).registry.getOrCreate('dep', options),
  async forFeature(options) {
    const imports = [CircuitBreakerModule.forFeature({ dep: options })];
    return (await boot({}, { imports })).registry.get('dep');
  },
  async 'a decorator'(options) {
    @Injectable()
    class Service {
      @CircuitBreaker('dep')
      async plain() {}

      @CircuitBreaker('dep', options)
      async withOptions() {}
    }
    return (await boot({}, { providers: [Service] })).registry.get('dep');
  },
};

describe('a circuit is classic', () => {
  test.each(Object.entries(CLASSIC_RULES))('where %s is named', async (rule, value) => {
    const { circuit } = await circuitWith({ [rule]: value });
    expect(isAdaptive(circuit)).toBe(false);
    expect(await failuresToOpen(circuit)).toBeGreaterThanOrEqual(7);
  });

  test.each(Object.entries(LAYERS))('where a rule is named in %s', async (_, circuitOf) => {
    useFakeTime();
    const circuit = await circuitOf({ openDuration: '5s' });
    expect([await failuresToOpen(circuit), await failuresToOpen(circuit.forKey('a'))]).toEqual([
      10, 10,
    ]);
  });

  test('with no limit on live calls, and no opening on a hang', async () => {
    const { dep, run, events } = await against(
      { quota: 20 },
      { adaptive: undefined, failureThreshold: 1000, timeout: false },
    );
    expect(Object.keys(await run(50, 5))).toEqual(['429', 'ok']);
    Object.assign(dep, { quota: Infinity, hangs: true, calls: 0 });
    await run(20, 20);
    expect([dep.calls, events]).toEqual([400, []]);
  });
});

describe('a circuit is adaptive', () => {
  test.each([
    {},
    { timeout: '1s', retry: false, critical: true, maxWait: false },
    { bulkhead: { maxConcurrent: 5 }, rateLimit: { limit: 100, per: '1s' } },
    { failureThreshold: undefined, openDuration: '' },
    { adaptive: true, openDuration: '5s' },
  ])('with %j', async (options) => {
    const { circuit } = await circuitWith(options);
    expect(isAdaptive(circuit)).toBe(true);
    expect(await failuresToOpen(circuit)).toBeLessThan(7);
  });

  test('where it says so beside a rule in the defaults, and its neighbour is not', async () => {
    const circuits = { one: { adaptive: true }, other: {} };
    const { registry } = await boot({ defaults: { openDuration: '5s' }, circuits });
    expect([registry.get('one'), registry.get('other')].map(isAdaptive)).toEqual([true, false]);
  });
});

describe('configure', () => {
  test.each(Object.entries(CLASSIC_RULES))('keeps the machine if it names %s', async (rule, to) => {
    const { circuit } = await circuitWith();
    circuit.configure({ [rule]: to });
    expect(isAdaptive(circuit)).toBe(true);
  });

  test.each([
    [{}, false],
    [{ openDuration: '5s' }, true],
  ])('changes that of %j by naming adaptive: %s', async (options, adaptive) => {
    const { circuit } = await circuitWith(options);
    circuit.configure({ adaptive });
    circuit.configure({ critical: true });
    expect((await failuresToOpen(circuit)) < 10).toBe(adaptive);
  });
});

describe('calls that can wait', () => {
  const startedOf = (circuit) =>
    Array.from({ length: 200 }, () => begin(circuit, CAN_WAIT)).filter(({ started }) => started);

  test.each([
    [{}, 2, 20],
    [{ failureThreshold: 50 }, 2, 20],
    [{ adaptive: false }, 200, 200],
    [{ adaptive: false, failureThreshold: 50 }, 200, 200],
  ])('with %j start %d to %d at once', async (options, least, most) => {
    const { circuit } = await circuitWith(options);
    expectWithin(startedOf(circuit).length, least, most);
  });

  test('all go once adaptive is switched off', async () => {
    const { circuit, events } = await circuitWith({ failureThreshold: 50 });
    const calls = Array.from({ length: 200 }, () => begin(circuit, CAN_WAIT));
    circuit.configure({ adaptive: false });
    await tick();
    expect([calls.every(({ started }) => started), limitEvents(events)]).toEqual([true, []]);
  });
});
