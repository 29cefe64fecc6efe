// `CARRIER_TIMEOUT=` in an environment gives a blank text.
import { Injectable } from '@nestjs/common';
import axios from 'axios';
import { Redis } from 'ioredis';
import { CircuitBreaker, protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { describe, expect, it } from 'vitest';
import { CALL_OPTIONS, CIRCUIT_OPTIONS } from '../../lib/settings/definitions.js';
import { host } from '../clients/support.js';
import { boot, serve } from '../support/app.js';

describe.each(['', ' \t'])('the blank text %j', (blank: any) => {
  const all = (names): any => Object.fromEntries(names.map((name) => [name, blank]));
  const allOf = (options) => all(options.map(({ name }) => name));

  it("leaves each of a circuit's options to the layer below", async () => {
    const { registry } = await boot({
      defaults: { ...allOf(CIRCUIT_OPTIONS), timeout: '2s' },
      circuits: { blank: allOf(CIRCUIT_OPTIONS) },
    });
    registry.get('blank').configure(allOf(CIRCUIT_OPTIONS));
    const plain = await boot({ circuits: { plain: { timeout: '2s' } } });
    expect(registry.get('blank').options()).toEqual(plain.registry.get('plain').options());
  });

  it.each([
    ['retry', {}, ['attempts', 'delay', 'maxDelay', 'factor', 'jitter', 'retryIf']],
    ['retryBudget', {}, ['ratio', 'burst']],
    ['bulkhead', { maxConcurrent: 2 }, ['maxQueue', 'queueTimeout']],
    ['openDuration', { initial: '1s', max: '1m' }, ['factor']],
    ['rateLimit', { limit: 1, per: '1s' }, ['weighted', 'shared']],
  ])('is not set inside %s', async (option, required, names) => {
    const { registry } = await boot({
      circuits: { a: { [option]: required }, b: { [option]: { ...required, ...all(names) } } },
    });
    expect(registry.get('b').options()).toEqual(registry.get('a').options());
  });

  it('is still an error where a value is required, or the option is unknown', async () => {
    const bootWith = (dep) => boot({ circuits: { dep } });
    await expect(bootWith({ rateLimit: [{ limit: blank, per: '1s' }] })).rejects.toThrow(
      'rateLimit.0.limit is undefined, but must be a whole number',
    );
    await expect(bootWith({ timeuot: blank })).rejects.toThrow('Did you mean timeout?');
  });

  it('is not set on a decorator, a call or a client', async () => {
    @Injectable()
    class Carrier {
      @CircuitBreaker({ ...allOf(CALL_OPTIONS), ...all(['name', 'key', 'signal', 'returns']) })
      async quote() {
        return 'ok';
      }
    }
    const { app, registry } = await boot({}, { providers: [Carrier] });
    expect(await app.get(Carrier).quote()).toBe('ok');
    const circuit = registry.get('Carrier.quote');
    expect(await circuit.execute(() => 'ok', allOf(CALL_OPTIONS))).toBe('ok');

    const { url } = await host();
    const options = all(['key', 'timeout', 'retry', 'hedge', 'maxWait', 'cost']);
    const client = axios.create({ proxy: false });
    protectAxios(client, circuit, options);
    await client.get(`${url}/200`);
    await protectFetch(circuit, { ...options, fetch: blank })(`${url}/200`);
    expect(circuit.forKey(url).snapshot().totals.successes).toBe(2);
  });

  it('is not set in the module, the store or an add-on', async () => {
    const client = new Redis({ lazyConnect: true });
    const store = { client, prefix: 'shop', ...all(['quorum', 'syncInterval', 'instance']) };
    expect(() => new RedisCircuitStore(store)).not.toThrow();
    expect(() => new RedisCircuitStore({ client, prefix: blank })).toThrow('prefix is undefined');
    expect(() => CircuitBreakerPrometheusModule.register(all(['registry']))).not.toThrow();
    expect(() =>
      CircuitBreakerAdminModule.register({ path: 'a', ...all(['guards', 'unsafeWithoutGuards']) }),
    ).toThrow('at least one guard');

    const module = [
      'enabled',
      'defaults',
      'circuits',
      'store',
      'allowFaults',
      'interceptor',
      'logs',
    ];
    const { registry, logs } = await boot(all(module));
    const circuit = registry.getOrCreate('dep');
    expect(() => circuit.inject({ duration: '1m' })).toThrow('needs allowFaults');
    circuit.forceOpen();
    await expect(circuit.execute(() => 'ok')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    expect(logs).toEqual([expect.stringContaining('forced open')]);
  });

  it("stays a key in an operator's request, which must not reach the whole circuit", async () => {
    const admin = { path: 'admin', unsafeWithoutGuards: true, readOnly: blank };
    const imports = [CircuitBreakerAdminModule.register(admin)];
    const { url, registry } = await serve({ circuits: { dep: {} } }, { imports });
    await fetch(`${url}/admin/circuits/dep/force-open`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ key: blank }),
    });
    const circuit = registry.get('dep');
    expect([circuit.state, circuit.forKey(blank).state]).toEqual(['closed', 'open']);
  });
});
