import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, boom, circuitWith, fail, outcomeOf, succeed } from '../support/calls.js';

const states = (circuit, ...keys) => keys.map((key) => circuit.forKey(key).state);

test('one key of ten fails, and the other nine see no refusal', async () => {
  const { circuit, events } = await circuitWith();
  for (let round = 0; round < 20; round++) {
    for (let key = 0; key < 10; key++) await (key === 3 ? fail : succeed)(circuit.forKey(key));
  }
  expect(circuit.snapshot()).toMatchObject({
    state: 'closed',
    keys: { total: 10, open: 1 },
    totals: { successes: 180, failures: 10, refused: 10 },
  });
  expect(new Set(events.map(({ key }) => key))).toEqual(new Set(['3']));
  expect(await succeed(circuit.forKey('3'))).toMatchObject({ circuit: 'dep', key: '3' });
});

test('each key has its own bulkhead', async () => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1 } });
  expect(['a', 'a', 'b'].map((key) => begin(circuit.forKey(key)).started)).toEqual([
    true,
    false,
    true,
  ]);
  expect(circuit.snapshot().bulkhead).toEqual({ active: 2, queued: 0 });
  expect(circuit.forKey('a').snapshot()).toMatchObject({ key: 'a', bulkhead: { active: 1 } });
});

describe('beyond maxKeys', () => {
  const calls = (circuit, key) => circuit.forKey(key).snapshot().totals.successes;

  test('the least recently used key goes', async () => {
    const { circuit } = await circuitWith({ maxKeys: 2 });
    for (const key of 'abac') await succeed(circuit.forKey(key));
    expect([calls(circuit, 'a'), calls(circuit, 'b')]).toEqual([2, 0]);
    expect(circuit.snapshot()).toMatchObject({ keys: { total: 2 }, totals: { successes: 4 } });
  });

  test('open and busy keys outlast a flood of idle ones', async () => {
    const { circuit } = await circuitWith({ maxKeys: 3, failureThreshold: 1 });
    await fail(circuit.forKey('open'));
    const busy = begin(circuit.forKey('busy'));
    for (let key = 0; key < 100; key++) await succeed(circuit.forKey(key));
    await busy.succeed();
    expect([...states(circuit, 'open'), calls(circuit, 'busy')]).toEqual(['open', 1]);
    for (const key of 'ab') await succeed(circuit.forKey(key));
    expect([...states(circuit, 'open'), calls(circuit, 'busy')]).toEqual(['open', 0]);
  });

  test('the limit holds when every key is open or busy', async () => {
    const { circuit } = await circuitWith({ maxKeys: 5, failureThreshold: 1 });
    const calls = Array.from({ length: 50 }, (_, key) => begin(circuit.forKey(key)));
    for (const call of calls) await call.fail();
    expect(circuit.snapshot().keys).toEqual({ total: 5, open: 5 });
    circuit.configure({ maxKeys: 2 });
    expect(circuit.snapshot().keys).toEqual({ total: 2, open: 2 });
  });

  test('an evicted key keeps its override, and its handle still works', async () => {
    const { circuit } = await circuitWith({ maxKeys: 1 });
    const banned = circuit.forKey('banned');
    banned.forceOpen('abuse');
    await succeed(circuit.forKey('other'));
    expect(banned.snapshot()).toMatchObject({ override: 'open', reason: 'abuse' });
    expect(() => circuit.forKey('other').forceOpen()).toThrow(
      '1 keys are forced, which is its maxKeys',
    );
  });
});

describe('an action on the whole circuit', () => {
  test("covers every key, old and new, and leaves a key's own override in place", async () => {
    const { circuit } = await circuitWith({ failureThreshold: 1 });
    await fail(circuit.forKey('failing'));
    circuit.forKey('banned').forceOpen();
    circuit.forKey('trusted').forceClosed();
    circuit.forceOpen();
    circuit.forKey('new').reset();
    expect(states(circuit, 'failing', 'banned', 'trusted', 'new')).toEqual([
      'open',
      'open',
      'open',
      'open',
    ]);
    circuit.reset();
    expect(states(circuit, 'failing', 'banned', 'trusted', 'new')).toEqual([
      'closed',
      'open',
      'closed',
      'closed',
    ]);
  });

  test('trips every key, and the circuit closes when a key does', async () => {
    const { circuit } = await circuitWith({ openDuration: 100 });
    await succeed(circuit.forKey('old'));
    circuit.trip();
    await tick(99);
    expect(states(circuit, 'old', 'new')).toEqual(['open', 'open']);
    await tick(1);
    expect(states(circuit, 'old', 'new', 'later')).toEqual(['half-open', 'half-open', 'closed']);
    await succeed(circuit.forKey('old'), 3);
    expect(circuit.state).toBe('closed');
  });

  test('is the only way to change options', async () => {
    const { circuit } = await circuitWith();
    const key = circuit.forKey('a');
    expect(() => key.configure({})).toThrow('all keys share the same options');
    circuit.configure({ failureThreshold: 1 });
    await fail(key);
    expect(key.state).toBe('open');
  });
});

describe("a key from users' data", () => {
  @Injectable()
  class Tenants {
    @CircuitBreaker('dep', {
      failureThreshold: 1,
      timeout: false,
      key: (request) => request.tenant,
    })
    async call(request) {
      if (request?.fails) throw boom;
      return 'ok';
    }
  }

  class Id {
    readonly #value;
    constructor(value) {
      this.#value = value;
    }
    toString() {
      return this.#value;
    }
  }

  test('never merges two tenants, whatever it is', async () => {
    const { app, registry } = await boot({}, { providers: [Tenants] });
    const huge = 'x'.repeat(1_000_000);
    const keys = [
      ['', ' ', '__proto__', 'undefined', '\ud800', '\ud801', 0, 1n, true, 'true'],
      [`${huge}a`, `${huge}b`, `${huge}\ud800`, `${huge}\ud801`, { id: 1 }, { id: 2 }],
      [['a,b'], ['a', 'b'], new Id('a'), new Id('b'), Object.create(null), Symbol('s')],
      [registry.get('dep').forKey(`${huge}a`).key],
    ].flat();
    for (const tenant of keys) {
      expect(await outcomeOf(app.get(Tenants).call({ tenant, fails: true }))).toBe(boom);
      const refusal = await outcomeOf(app.get(Tenants).call({ tenant }));
      expect(refusal.key.length).toBeLessThanOrEqual(128);
    }
    expect(registry.get('dep').snapshot().keys).toEqual({ total: keys.length, open: keys.length });
  });

  test('that is missing, or cannot be read, leaves the call to the named circuit', async () => {
    const { app, registry, logs } = await boot({}, { providers: [Tenants] });
    expect([await app.get(Tenants).call({}), await app.get(Tenants).call(null)]).toEqual([
      'ok',
      'ok',
    ]);
    expect(registry.get('dep').snapshot().window.calls).toBe(2);
    expect(logs).toEqual([expect.stringContaining('Circuit "dep": key threw')]);
  });
});
