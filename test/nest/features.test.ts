import { Inject, Injectable, Module } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { describe, expect, test } from 'vitest';
import { boot, captureLogs } from '../support/app.js';
import { boom, outcomeOf, sleep } from '../support/calls.js';

function named(name, metadata) {
  const { [name]: type } = { [name]: class {} };
  Module(metadata)(type!);
  return type!;
}

@Injectable()
class Payments {
  @CircuitBreaker('payments', { successThreshold: 7 })
  async charge() {
    throw boom;
  }
}

describe.each([
  ['forFeature', (circuits) => CircuitBreakerModule.forFeature(circuits)],
  [
    'forFeatureAsync',
    (circuits) =>
      CircuitBreakerModule.forFeatureAsync({ useFactory: () => sleep(5, circuits) as any }),
  ],
])('%s', (_, forFeature) => {
  const feature = (name, circuits, providers: any[] = []) =>
    named(name, { imports: [forFeature(circuits)], providers });

  test("stands above the defaults and below the root's circuits", async () => {
    const { app, registry } = await boot(
      {
        defaults: { timeout: '9s', failureThreshold: 9, maxKeys: 9 },
        circuits: { payments: { failureThreshold: '1', timeout: undefined } },
      },
      {
        imports: [
          feature('Shop', { payments: { timeout: '2s', failureThreshold: 5 } }, [Payments]),
        ],
      },
    );
    expect(registry.get('payments').options()).toMatchObject({
      maxKeys: 9,
      timeout: 2000,
      failureThreshold: 1,
      successThreshold: 7,
    });
    await outcomeOf(app.get(Payments).charge());
    expect(registry.get('payments').state).toBe('open');
  });

  test("has made its circuits before the feature's constructors run", async () => {
    @Injectable()
    class Mailer {
      readonly timeout;
      constructor(@Inject(CircuitBreakerRegistry) readonly registry) {
        this.timeout = registry.get('mail').options().timeout;
      }
    }
    const imports = [feature('Mail', { mail: { timeout: '3s' } }, [Mailer])];
    const { app, registry, logs } = await boot({}, { imports });
    expect(app.get(Mailer).timeout).toBe(3000);
    expect(app.get(Mailer).registry).toBe(registry);
    expect(logs).toEqual([]);
  });

  test('joins the options of two features that agree', async () => {
    const imports = [
      feature('Shop', { db: { timeout: '1s', maxKeys: 5 } }),
      feature('Billing', { db: { timeout: 1000, critical: true } }),
    ];
    const { registry } = await boot({}, { imports });
    expect(registry.get('db').options()).toMatchObject({ maxKeys: 5, critical: true });
  });

  test('fails the boot, and names both, if two features disagree', async () => {
    const imports = [
      feature('Shop', { db: { timeout: '1s' } }),
      feature('Billing', { db: { timeout: '2s' } }),
    ];
    await expect(boot({}, { imports })).rejects.toThrow(
      'Circuit "db": timeout is 1000 in the feature Shop and 2000 in the feature Billing, but must have one value.',
    );
  });

  test('fails the boot, and names both, if a feature and a decorator disagree', async () => {
    const imports = [feature('Shop', { payments: { successThreshold: 2 } }, [Payments])];
    const { message } = await outcomeOf(boot({}, { imports }));
    expect(message).toContain('2 in the feature Shop');
    expect(message).toContain('7 in Payments.charge');
  });

  test.each([
    [{ db: { timout: 5 } }, `Circuit "db" in the feature Shop: there is no option 'timout'`],
    [
      { timeout: '2s' },
      `Circuit "timeout" in the feature Shop: options is '2s', but must be an object`,
    ],
    [['db'], "the feature Shop: circuits is [ 'db' ], but must be an object"],
  ])('refuses %j', async (circuits, message) => {
    await expect(boot({}, { imports: [feature('Shop', circuits)] })).rejects.toThrow(message);
  });

  test('works in a lazily loaded module', async () => {
    const { app, registry } = await boot({ circuits: { payments: { timeout: '1s' } } });
    const lazy = feature('Lazy', { payments: { timeout: '5s', failureThreshold: 1 } }, [Payments]);
    const loaded = await app.get(LazyModuleLoader).load(() => lazy);
    await outcomeOf(loaded.get(Payments).charge());
    const circuit = registry.get('payments');
    expect([circuit.state, circuit.options().timeout]).toEqual(['open', 1000]);
  });
});

test("a module's constructors wait for all of its features, in any order", async () => {
  const shared = { db: {} };
  const after = (ms, circuits) =>
    CircuitBreakerModule.forFeatureAsync({ useFactory: () => sleep(ms, circuits) as any });
  const names = {
    provide: 'names',
    inject: [CircuitBreakerRegistry],
    useFactory: (registry) =>
      registry
        .list()
        .map(({ name }) => name)
        .toSorted(),
  };
  const features = [
    CircuitBreakerModule.forFeature(shared),
    after(1, { mail: {} }),
    after(5, shared),
    after(1, undefined),
    after(20, { search: {} }),
  ];
  for (const imports of [features, features.toReversed()]) {
    const { app } = await boot({}, { imports: [named('Shop', { imports, providers: [names] })] });
    expect(app.get('names')).toEqual(['db', 'mail', 'search']);
  }
});

test("a feature's options are judged together with the root's", async () => {
  const imports = [
    CircuitBreakerModule.forFeature({ db: { slidingWindow: { type: 'count', size: 500 } } }),
  ];
  const { registry } = await boot({ circuits: { db: { minimumCalls: 200 } } }, { imports });
  expect(registry.get('db').options().minimumCalls).toBe(200);
});

test("a feature's options can come from a service that uses the registry", async () => {
  @Injectable()
  class Remote {
    constructor(@Inject(CircuitBreakerRegistry) private readonly registry) {}
    create() {
      return this.registry.getOrCreate('config').execute(() => ({ db: { timeout: '4s' } }));
    }
  }
  const imports = [
    CircuitBreakerModule.forFeatureAsync({
      imports: [named('Config', { providers: [Remote], exports: [Remote] })],
      useExisting: Remote,
    }),
  ];
  const { registry } = await boot({}, { imports });
  expect(registry.get('db').options().timeout).toBe(4000);
});

test.each([
  ['CircuitBreakerModule.forFeature()', () => CircuitBreakerModule.forFeature({})],
  ['CircuitBreakerPrometheusModule', () => CircuitBreakerPrometheusModule.register()],
  ['CircuitBreakerOpenTelemetryModule', () => CircuitBreakerOpenTelemetryModule.register()],
])('%s without forRoot says what to import', async (name, register) => {
  captureLogs();
  await expect(Test.createTestingModule({ imports: [register()] }).compile()).rejects.toThrow(
    `${name} needs CircuitBreakerModule.forRoot() or forRootAsync()`,
  );
});
