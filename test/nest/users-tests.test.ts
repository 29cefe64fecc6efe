import { Controller, Get, Inject, Injectable, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  CircuitBreaker,
  CircuitBreakerHealthIndicator,
  CircuitBreakerRegistry,
  protectFetch,
} from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { lastValueFrom, of, throwError } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, captureLogs, serve } from '../support/app.js';
import { boom, fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { clientOf } from '../support/redis.js';
import { drain, totalsOf } from '../support/services.js';
import { freePort, upstream } from '../support/upstream.js';

describe('enabled: false', () => {
  const strict = {
    failureThreshold: 1,
    timeout: '10ms',
    retry: { attempts: 3, delay: 1 },
    rateLimit: { limit: 1, per: '1h' },
  };
  const off = { enabled: false, defaults: strict, circuits: { dep: {} } };
  const counted = (circuit) => Object.values<number>(totalsOf(circuit)).filter(Boolean);

  test('runs a method once and straight through, and says so once', async () => {
    const work = vi
      .fn()
      .mockRejectedValueOnce(boom)
      .mockImplementation(() => sleep(30, 'late'));
    @Injectable()
    class Service {
      @CircuitBreaker('dep', { fallback: () => 'spare' })
      async ask() {
        return work();
      }
    }
    const { app, registry, logs } = await boot(off, { providers: [Service] });
    expect(await outcomeOf(app.get(Service).ask())).toBe(boom);
    expect(await app.get(Service).ask()).toBe('late');
    expect(work).toHaveBeenCalledTimes(2);
    expect(counted(registry.get('dep'))).toEqual([]);
    expect(logs).toEqual([expect.stringContaining('enabled: false')]);
  });

  test('does the same for execute, execute$, stream and a client, even when forced open', async () => {
    const { registry } = await boot({ ...off, enabled: ' False ' });
    const circuit = registry.get('dep');
    circuit.forceOpen();
    const options = { fallback: () => 'spare', signal: new AbortController().signal };
    const throwing = () => {
      throw boom;
    };
    expect(await outcomeOf(circuit.execute(throwing, options))).toBe(boom);
    expect(await circuit.execute(({ signal }) => signal, options)).toBe(options.signal);
    expect(await lastValueFrom(circuit.execute$(({ attempt }) => of(attempt)))).toBe(1);
    const failing = circuit.execute$(() => throwError(() => boom), options);
    expect(await outcomeOf(lastValueFrom(failing))).toBe(boom);
    async function* items() {
      yield 'first';
      throw boom;
    }
    expect(await drain(circuit.stream(items, options))).toEqual(['first', { error: boom }]);

    const answer = vi.fn((_, response) => {
      response.writeHead(503).write('very ');
      setTimeout(() => response.end('late'), 40);
    });
    const response = await protectFetch(circuit)((await upstream(answer)).url);
    expect([response.status, await response.text()]).toEqual([503, 'very late']);
    expect(answer).toHaveBeenCalledOnce();
    expect(counted(circuit)).toEqual([]);
  });

  test('serves a decorated controller, the health check and the add-ons, and no store', async () => {
    @Controller()
    @CircuitBreaker('dep')
    class Routes {
      @Get() ask() {
        return sleep(30, 'late');
      }
    }
    const store = new RedisCircuitStore({
      client: clientOf(await freePort(), { lazyConnect: true }),
      prefix: 'shop',
    });
    const connect = vi.spyOn(store, 'connect');
    const guards = [{ canActivate: () => true }];
    const imports = [CircuitBreakerAdminModule.register({ path: 'ops', guards })];
    const { app, url, logs } = await serve({ ...off, store }, { imports, controllers: [Routes] });
    expect(await (await fetch(url)).text()).toBe('late');
    expect((await fetch(`${url}/ops/circuits/dep`)).status).toBe(200);
    expect(app.get(CircuitBreakerHealthIndicator).isHealthy('all').all.status).toBe('up');
    expect(connect).not.toHaveBeenCalled();
    expect(logs).toHaveLength(1);
  });

  test('still fails the boot for a bad option, its own included', async () => {
    await expect(boot({ enabled: 'maybe' })).rejects.toThrow(/enabled.*maybe/);
    await expect(boot({ enabled: false, defaults: { timeout: 'soon' } })).rejects.toThrow('soon');
  });
});

describe('a registry without the module', () => {
  @Injectable()
  class Payments {
    constructor(@Inject(CircuitBreakerRegistry) readonly registry: CircuitBreakerRegistry) {}
  }
  const testing = () => Test.createTestingModule({ providers: [Payments, CircuitBreakerRegistry] });

  test.each([
    ['made with new', async () => new CircuitBreakerRegistry()],
    ['as a provider', async () => (await testing().compile()).get(Payments).registry],
    [
      'as a provider beside useMocker',
      async () =>
        (
          await testing()
            .useMocker(() => ({}))
            .compile()
        ).get(Payments).registry,
    ],
  ])('protects calls %s, with circuits of its own', async (_, make) => {
    const [registry, other] = [await make(), await make()];
    captureLogs();
    expect(await succeed(registry.get('declared in the module'))).toBe('ok');
    const circuit = registry.getOrCreate('dep', { failureThreshold: 2 });
    expect((await fail(circuit, 3)).code).toBe('CIRCUIT_OPEN');
    expect(other.has('dep')).toBe(false);
  });

  test("shows the app's own circuits when an app with the module lists it again", async () => {
    @Module({ providers: [Payments, CircuitBreakerRegistry] })
    class PaymentsModule {}
    const { app } = await boot({ defaults: { critical: true } }, { imports: [PaymentsModule] });
    const { registry } = app.get(Payments);
    registry.getOrCreate('dep').trip();
    const { all } = app.get(CircuitBreakerHealthIndicator).isHealthy('all');
    expect(all).toMatchObject({ status: 'down', open: ['dep'] });
    expect(() => registry.get('mistyped')).toThrow('is not known');
  });
});
