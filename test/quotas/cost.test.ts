import axios from 'axios';
import { CircuitBreaker, protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { firstValueFrom, of } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { boom, circuitWith, outcomeOf } from '../support/calls.js';
import { serviceOf } from '../support/services.js';
import { upstream } from '../support/upstream.js';
import { send, usedIn } from './support.js';

const rateLimit = [{ limit: 100, per: '1m', weighted: true }];

test("a decorator's function gets the instance and the arguments, once for all attempts", async () => {
  const seen = vi.fn();
  class Service {
    perCharacter = 2;
    attempts = 0;

    @CircuitBreaker('dep', {
      rateLimit,
      retry: { delay: 0 },
      cost(prompt) {
        seen();
        return prompt.length * this.perCharacter;
      },
    })
    async ask(_prompt) {
      if (++this.attempts === 1) throw boom;
    }

    @CircuitBreaker('dep', { cost: '5' })
    watch() {
      return of(1);
    }
  }
  const { service, registry } = await serviceOf(Service);
  const answer = service.ask('0123456789');
  await tick(1);
  await answer;
  await firstValueFrom(service.watch());
  expect([usedIn(registry.get('dep')), seen.mock.calls.length]).toEqual([[45], 1]);
});

test.each([
  [() => -1, /Circuit "dep": cost is -1, but must be a finite number of 0 or more/],
  [() => NaN, /cost is NaN/],
  [() => Infinity, /cost is Infinity/],
  [() => undefined, /cost is undefined/],
  [
    () => 101,
    /cost is 101, but must be at most 100, which is all that rateLimit allows in 60000 ms/,
  ],
  [(prompt) => prompt.length, /Circuit "dep": the cost function threw TypeError: Cannot read/],
])('%s fails the call at once, and counts for nothing', async (cost: any, message) => {
  const ran = vi.fn();
  class Service {
    @CircuitBreaker('dep', { rateLimit, cost, maxWait: '1h', retry: true, fallback: () => 'spare' })
    async ask(_prompt?) {
      ran();
    }
  }
  const { service, registry } = await serviceOf(Service);
  const circuit = registry.get('dep');
  await send(circuit, 100);
  void send(circuit, 1, { maxWait: '1m' });
  await expect(service.ask()).rejects.toThrow(message);
  expect(ran).not.toHaveBeenCalled();
  expect(circuit.snapshot()).toMatchObject({
    quota: [{ used: 100 }],
    totals: { successes: 1, failures: 0, ignored: 0, refused: 0, fallbacks: 0 },
  });
});

test.each([-1, NaN, Infinity, 'many', 101, () => 1])(
  'execute rejects the cost %s',
  async (cost) => {
    const { circuit } = await circuitWith({ rateLimit });
    expect((await send(circuit, cost)).message).toMatch(/^Circuit "dep": cost is .+, but must be/);
    expect(usedIn(circuit)).toEqual([0]);
  },
);

test('a waiter whose cost is above a lowered limit fails, and holds up nobody', async () => {
  const { circuit } = await circuitWith({ rateLimit, maxWait: '1h' });
  await send(circuit, 30);
  const waiters = [send(circuit, 80), send(circuit, 10)];
  circuit.configure({ rateLimit: { limit: 50, per: '1m', weighted: true } });
  const [large, small] = await Promise.all(waiters);
  expect([large.message, small]).toEqual([expect.stringMatching(/must be at most 50/), 'ok']);
});

const one = { limit: 1, per: '1s' };

test.each([
  [[], /rateLimit is \[\], but must be a list of 1 to 8 windows/],
  [Array(9).fill(one), /must be a list of 1 to 8 windows/],
  [
    [one, { ...one, weighted: 'maybe' }],
    /rateLimit.1.weighted is 'maybe', but must be true or false/,
  ],
  [
    [one, { ...one, shared: true }],
    /rateLimit.shared is true, but must be false while .* no store/,
  ],
])('%j fails the boot, and changes nothing in configure', async (bad: any, message) => {
  await expect(boot({ circuits: { dep: { rateLimit: bad } } })).rejects.toThrow(message);
  const { circuit } = await circuitWith({ rateLimit: one });
  expect(() => circuit.configure({ rateLimit: bad })).toThrow(message);
  expect(circuit.options().rateLimit).toEqual({ limit: 1, per: 1000 });
});

const clients = {
  protectFetch(circuit, options) {
    const protectedFetch = protectFetch(circuit, options);
    return (url, data) => protectedFetch(url, { method: 'post', body: JSON.stringify(data) });
  },
  protectAxios(circuit, options) {
    const instance = axios.create({ proxy: false });
    protectAxios(instance, circuit, options);
    return (url, data) => instance.post(url, data);
  },
};

test.each(Object.keys(clients))('%s takes a number, or a function of the request', async (name) => {
  const { url } = await upstream((_, response) => response.end('{}'));
  const { registry } = await boot({ circuits: { dep: { rateLimit } } });
  const circuit = registry.get('dep');
  const cost = vi.fn(({ body }) => JSON.parse(body).tokens);
  const post = clients[name](circuit, { cost });
  await post(`${url}/chat`, { tokens: 70 });
  expect(cost).toHaveBeenCalledWith({ url: `${url}/chat`, method: 'POST', body: '{"tokens":70}' });
  await clients[name](circuit, { cost: 20 })(url, {});
  expect((await outcomeOf(post(url, { tokens: 11 }))).code).toBe('THROTTLED');
  await expect(post(url, {})).rejects.toThrow(`${name}: cost is undefined, but must be`);
  expect(() => clients[name](circuit, { cost: -1 })).toThrow(`${name}: cost is -1`);
  expect(usedIn(circuit)).toEqual([90]);
});
