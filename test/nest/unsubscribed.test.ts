import { Controller } from '@nestjs/common';
import { ClientTCP, EventPattern, Transport } from '@nestjs/microservices';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { concat, defer, forkJoin, from, lastValueFrom, map, timer, toArray } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { boot, compile, tick } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { serviceOf } from '../support/services.js';
import { freePort } from '../support/upstream.js';

describe.each(['observable', undefined] as const)('emit() (returns: %s)', (returns) => {
  async function shop(options = {}) {
    const received: unknown[] = [];
    @Controller()
    class Listener {
      @EventPattern('order') hear(data) {
        received.push(data);
      }
    }
    const address = { host: '127.0.0.1', port: await freePort() };
    const { module } = await compile({}, { controllers: [Listener] });
    const server = module.createNestMicroservice({ transport: Transport.TCP, options: address });
    await server.listen();
    const client = new ClientTCP(address);
    onTestFinished(async () => {
      client.close();
      await server.close();
    });
    class Orders {
      @CircuitBreaker('dep', { returns, ...options })
      notify(data, via = () => client) {
        return via().emit('order', data);
      }
      @CircuitBreaker('dep', { returns })
      piped(data) {
        return client.emit('order', data).pipe(map(() => data));
      }
    }
    const { app, registry } = await boot({}, { providers: [Orders] });
    const arrived = (events) => vi.waitFor(() => expect(received).toEqual(events), { interval: 5 });
    return { orders: app.get(Orders), circuit: registry.get('dep'), client, arrived };
  }

  test('sends once and in order, with any number of subscribers', async () => {
    const { orders, circuit, client, arrived } = await shop();
    await client.connect();
    orders.notify(1);
    orders.notify(2);
    const third = orders.notify(3);
    client.emit('order', 4);
    await Promise.all([lastValueFrom(third), lastValueFrom(third)]);
    await arrived([1, 2, 3, 4]);
    expect(circuit.snapshot().totals.successes).toBe(3);
  });

  test('sends through a pipe', async () => {
    const { orders, arrived } = await shop();
    for (const id of [1, 2, 3]) orders.piped(id);
    await arrived([1, 2, 3]);
  });

  test('waits its turn in a bulkhead, though its subscriber leaves', async () => {
    const { orders, circuit, arrived } = await shop({
      bulkhead: { maxConcurrent: 1, maxQueue: 5 },
    });
    for (const id of [1, 2, 3]) orders.notify(id).subscribe().unsubscribe();
    expect(circuit.snapshot().bulkhead).toMatchObject({ active: 1, queued: 2 });
    await arrived([1, 2, 3]);
  });

  test('goes to the fallback alone when it is refused', async () => {
    const fallback = vi.fn();
    const { orders, circuit, client, arrived } = await shop({ fallback });
    circuit.forceOpen();
    orders.notify(1);
    client.emit('order', 2);
    await arrived([2]);
    expect(fallback).toHaveBeenCalledOnce();
  });

  test('is retried', async () => {
    const { orders, client, arrived } = await shop({ retry: { attempts: 2, delay: 1 } });
    const clients = [new ClientTCP({ host: '127.0.0.1', port: await freePort() }), client];
    orders.notify(1, () => clients.shift()!);
    await arrived([1]);
  });
});

describe('any other Observable', () => {
  async function reader() {
    const started: number[] = [];
    class Service {
      @CircuitBreaker('dep', { returns: 'observable', bulkhead: { maxConcurrent: 1 } })
      cold(id) {
        return defer(() => (started.push(id), timer(10).pipe(map(() => id))));
      }
      @CircuitBreaker('dep', { returns: 'observable' })
      save(id) {
        started.push(id);
        return from(lastValueFrom(timer(10)));
      }
    }
    const { service, registry } = await serviceOf(Service);
    return { service, started, circuit: registry.get('dep') };
  }

  test('starts only for a subscriber if it is cold, and holds no slot until then', async () => {
    const { service, started, circuit } = await reader();
    const calls = [1, 2, 3].map((id) => service.cold(id));
    await tick(100);
    expect([started, circuit.snapshot().bulkhead.active]).toEqual([[], 0]);
    const all = lastValueFrom(concat(...calls, service.cold(4)).pipe(toArray()));
    await tick(100);
    expect(await all).toEqual([1, 2, 3, 4]);
    expect([started, circuit.snapshot().totals.successes]).toEqual([[1, 2, 3, 4], 4]);
  });

  test('has its method run once, with a late subscriber or none', async () => {
    const { service, started } = await reader();
    const calls = [1, 2, 3].map((id) => service.save(id));
    await tick(100);
    await lastValueFrom(calls[1]);
    expect(started).toEqual([1, 2, 3]);
  });

  test('does not have its method run when it is refused', async () => {
    const { service, started, circuit } = await reader();
    const both = outcomeOf(lastValueFrom(forkJoin([service.save(1), service.save(2)])));
    await tick(100);
    circuit.forceOpen();
    service.save(3);
    await tick(100);
    expect([(await both).name, started]).toEqual(['BulkheadFullError', [1]]);
  });
});
