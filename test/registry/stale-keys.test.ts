import { expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, fail, succeed } from '../support/calls.js';

async function fullOfOpenKeys(options = {}) {
  const { circuit } = await circuitWith({ maxKeys: 20, failureThreshold: 3, ...options });
  for (let i = 0; i < 20; i++) await fail(circuit.forKey(`old ${i}`), 3);
  const failInTurn = async () => {
    for (let i = 0; i < 3; i++) for (const key of ['a', 'b']) await fail(circuit.forKey(key));
  };
  return { circuit, failInTurn };
}

test('keys that opened long ago make room for live ones', async () => {
  const { circuit, failInTurn } = await fullOfOpenKeys();
  await failInTurn();
  await tick(61_000);
  await failInTurn();
  expect(['a', 'b'].map((key) => circuit.forKey(key).state)).toEqual(['open', 'open']);
});

test('an open key stays while its wait lasts', async () => {
  const { circuit, failInTurn } = await fullOfOpenKeys({ openDuration: '1h' });
  await tick(600_000);
  await failInTurn();
  expect(circuit.snapshot().keys).toEqual({ total: 20, open: 19 });
});

test('a half-open key stays while it is called', async () => {
  const { circuit, failInTurn } = await fullOfOpenKeys();
  await tick(61_000);
  for (let i = 0; i < 20; i++) await succeed(circuit.forKey(`old ${i}`));
  await tick(59_000);
  await failInTurn();
  expect(circuit.snapshot().keys).toEqual({ total: 20, open: 19 });
});

test('keys that were once busy with a rateLimit make room too', async () => {
  const { circuit } = await circuitWith({
    maxKeys: 5,
    failureThreshold: 3,
    rateLimit: { limit: 1, per: 10 },
  });
  for (let i = 0; i < 6; i++) await succeed(circuit.forKey(i));
  for (let i = 0; i < 3; i++)
    for (const key of ['a', 'b']) await tick(20).then(() => fail(circuit.forKey(key)));
  expect(circuit.snapshot().keys).toEqual({ total: 5, open: 2 });
});

test.each([0, 90_000])(
  'among more hosts than maxKeys, dead ones open, with %i ms between rounds',
  async (gap) => {
    const { circuit, logs } = await circuitWith();
    for (let round = 0; round < 11; round++) {
      await tick(gap);
      for (let host = 0; host < 1100; host++)
        await (host % 20 ? succeed : fail)(circuit.forKey(host));
    }
    expect(circuit.snapshot().keys).toMatchObject({ total: 1000 });
    const dead = Array.from({ length: 55 }, (_, index) => circuit.forKey(index * 20).state);
    expect(dead).not.toContain('closed');
    expect(logs.filter((line) => line.includes('maxKeys'))).toEqual([
      expect.stringMatching(/^warn/),
    ]);
  },
);

test('an open key outlasts a flood of keys that have each failed once', async () => {
  const { circuit } = await circuitWith({ maxKeys: 5, failureThreshold: 2 });
  await fail(circuit.forKey('open'), 2);
  for (let i = 0; i < 50; i++) await fail(circuit.forKey(i));
  expect(circuit.forKey('open').state).toBe('open');
});

test('keys that failed long ago make room for healthy ones', async () => {
  const { circuit } = await circuitWith({ maxKeys: 5 });
  for (let i = 0; i < 6; i++) await fail(circuit.forKey(i));
  await tick(601_000);
  for (const key of 'abcabc') await succeed(circuit.forKey(key));
  expect(circuit.forKey('a').snapshot().totals.successes).toBe(2);
});
