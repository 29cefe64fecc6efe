import { Injectable, Module } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { boom, outcomeOf } from '../support/calls.js';

const defaults = { timeout: '5s' };

async function warnings(circuits, first = {}, second = {}, imports: any[] = []) {
  @Injectable()
  class Shop {
    @CircuitBreaker('payments', first) async charge() {}
    @CircuitBreaker('payments', second) async refund() {}
    @CircuitBreaker('shard1') async read() {}
  }
  return (await boot({ defaults, circuits }, { providers: [Shop], imports })).logs;
}

describe("a listed name close to a decorator's", () => {
  test.each(['payment', 'paymentss', 'paymants', 'pamyents', 'PAYMENTS', 'payments '])(
    '%j gets a warning that names both',
    async (name) => {
      expect(await warnings({ [name]: {} })).toEqual([
        `warn: Circuit "${name}" has options in CircuitBreakerModule, but no decorator names it. ` +
          'Is it meant to be "payments", from Shop.refund?',
      ]);
    },
  );

  test.each([[['payouts']], [['shard2']], [['payments']], [['payment', 'payments']]])(
    '%j gets none',
    async (names) => {
      expect(await warnings(Object.fromEntries(names.map((name) => [name, {}])))).toEqual([]);
    },
  );

  test('is found in a feature, and so is one in the root that misses a feature', async () => {
    const feature = CircuitBreakerModule.forFeature({ paymnts: {}, search: {} });
    expect(await warnings({ serach: {} }, {}, {}, [feature])).toEqual([
      expect.stringMatching(
        /"serach" has options in CircuitBreakerModule.*"search", from the feature/,
      ),
      expect.stringMatching(/"paymnts" has options in the feature.*"payments"/),
    ]);
  });
});

describe("a circuit's call option", () => {
  test.each([
    ['timeout', '1s', '2s'],
    ['retry', false, true],
    ['maxWait', '1s', false],
  ])('gets a warning if every method overrides the %s', async (option, listed, own) => {
    const both = { [option]: own };
    expect(await warnings({ payments: { [option]: listed } }, both, both)).toEqual([
      `warn: Circuit "payments": the ${option} in CircuitBreakerModule applies to no decorator, ` +
        'as each has its own, which wins: Shop.refund, Shop.charge. Set it in one place.',
    ]);
  });

  test('gets none if a method follows it, or has the same, or if it is only a default', async () => {
    const own = { timeout: '2s' };
    expect(await warnings({ payments: { timeout: '1s' } }, own, {})).toEqual([]);
    expect(await warnings({ payments: { timeout: 2000 } }, own, own)).toEqual([]);
    expect(await warnings({}, own, own)).toEqual([]);
  });
});

describe('getOrCreate on a circuit that exists', () => {
  test('warns once of options that differ, with both values', async () => {
    const { registry, logs } = await boot({ circuits: { db: { timeout: '1s' } } });
    for (const timeout of ['1s', '2s', '3s'])
      registry.getOrCreate('db', { timeout, maxKeys: 1000 });
    expect(logs).toEqual([
      'warn: Circuit "db" exists, so the options given to getOrCreate() do not apply. ' +
        'From CircuitBreakerModule, timeout is 1000, not 2000. ' +
        'Set them in one place, such as the circuits of CircuitBreakerModule.',
    ]);
  });

  test('is quiet about the same options, fresh functions and what was configured since', async () => {
    const { registry, logs } = await boot();
    const get = () => registry.getOrCreate('db', { timeout: '1s', classifyError: () => undefined });
    get().configure({ timeout: '9s' });
    logs.length = 0;
    get();
    registry.getOrCreate('db');
    expect(logs).toEqual([]);
  });

  test('warns of bad options, and still returns the circuit', async () => {
    const { registry, logs } = await boot({ defaults, circuits: { db: {} } });
    expect(registry.getOrCreate('db', { timeout: 'soon' }).name).toBe('db');
    expect(logs).toEqual([expect.stringContaining("timeout is 'soon'")]);
  });
});

describe("an unnamed decorator on a base class's method", () => {
  async function afterUsersFail(options) {
    class Repository {
      @CircuitBreaker(options)
      async find(fails) {
        if (fails) throw boom;
        return 'found';
      }
    }
    class Users extends Repository {}
    class Orders extends Repository {}
    const { app } = await boot(
      { defaults: { failureThreshold: 1 } },
      { providers: [Users, Orders] },
    );
    await outcomeOf(app.get(Users).find(true));
    return outcomeOf(app.get(Orders).find(false));
  }

  test('gives the subclasses one circuit, unless a key parts them', async () => {
    expect(await afterUsersFail({})).toMatchObject({ circuit: 'Repository.find' });
    const byClass = {
      key() {
        return this.constructor.name;
      },
    };
    expect(await afterUsersFail(byClass)).toBe('found');
  });
});

test("a lazy module's factory product runs unprotected with a warning, unless it is bound", async () => {
  class Reports {
    @CircuitBreaker('reports') async make() {
      return 'made';
    }
  }
  @Module({
    providers: [
      { provide: 'loose', useFactory: () => new Reports() },
      {
        provide: 'bound',
        inject: [CircuitBreakerRegistry],
        useFactory: (registry) => registry.bind(new Reports()),
      },
    ],
  })
  class Lazy {}
  const { app, registry, logs } = await boot();
  const loaded = await app.get(LazyModuleLoader).load(() => Lazy);
  registry.get('reports').forceOpen();
  await expect(loaded.get('bound').make()).rejects.toThrow('CIRCUIT_OPEN');
  expect(await loaded.get('loose').make()).toBe('made');
  expect(logs.at(-1)).toMatch(/Reports runs unprotected.*registry\.bind/);
});

test('only a classic circuit is told that it has no timeout', async () => {
  const { logs } = await boot({ circuits: { plain: {}, classic: { failureThreshold: 5 } } });
  expect(logs).toEqual([expect.stringContaining('No timeout is set for "classic", so')]);
});
