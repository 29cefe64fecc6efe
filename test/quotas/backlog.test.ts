import { expect, test } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { tick } from '../support/app.js';
import { circuitWith } from '../support/calls.js';
import { backlog, fullestSpan, send } from './support.js';

async function liveCalls(circuit, count, gap, cost = 1) {
  let served = 0;
  for (let i = 0; i < count; i++) {
    await tick(gap());
    if ((await send(circuit, cost)) === 'ok') served++;
  }
  return served;
}

test.each([
  [10, 500, 0],
  [10, 200, 0],
  [20, 200, 3300],
  [50, 100, 0],
  [50, 100, 5050],
  [100, 50, 0],
])(
  'with a limit of %d a second, calls every %d ms from %d ms on get past a backlog, which takes the rest',
  async (limit, gap, from) => {
    const { circuit } = await circuitWith({ rateLimit: { limit, per: '1s' } });
    const { sent } = backlog(circuit, limit * (gap / 10 + 10));
    await tick(from);
    const served = await liveCalls(circuit, 100, () => gap);
    expect(served).toBeGreaterThanOrEqual(95);
    const seconds = (from + 100 * gap) / 1000;
    expect((sent.length + served) / (limit * seconds)).toBeGreaterThan(0.88);
  },
);

test.each([1, 2, 3])('calls at random times get past a backlog (seed %d)', async (seed) => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 50, per: '1s' } });
  const random = seeded(seed);
  const { sent } = backlog(circuit, 2000);
  const start = performance.now();
  const served = await liveCalls(circuit, 300, () => -100 * Math.log(1 - random()));
  expect(served).toBeGreaterThanOrEqual(285);
  expect(((sent.length + served) * 20) / (performance.now() - start)).toBeGreaterThan(0.85);
});

test('with no other demand a backlog uses the whole quota, and a short one starts at once', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 20, per: '1s' } });
  const short = backlog(circuit.forKey('short'), 100);
  const long = backlog(circuit.forKey('long'), 400);
  await tick(0);
  expect(short.sent).toHaveLength(20);
  await tick(4000);
  expect(short.sent).toHaveLength(100);
  await tick(16_000);
  expect([long.sent.length, fullestSpan(long.sent, 1000)]).toEqual([400, 20]);
});

test('spreading a long backlog refuses none that the window had room for', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 20, per: '1m' } });
  const { sent } = backlog(circuit, 400, { maxWait: '1s' });
  await tick(1000);
  expect(sent).toHaveLength(20);
});

test('the room is given back when the demand has gone', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 10, per: '1s' } });
  await liveCalls(circuit, 15, () => 200);
  const { sent } = backlog(circuit, 300);
  await tick(12_000);
  const before = sent.length;
  await tick(5000);
  expect([before < 100, sent.length - before]).toEqual([true, 50]);
});

test.each([
  [1, 3000],
  [2, 1000],
])('with a limit of %d, a backlog goes on beside calls every %d ms', async (limit, gap) => {
  const { circuit } = await circuitWith({ rateLimit: { limit, per: '1s' } });
  const { sent } = backlog(circuit, 100);
  await liveCalls(circuit, 30_000 / gap, () => gap);
  expect(sent.length).toBeGreaterThanOrEqual(30);
});

test.each([
  ['that can wait', { maxWait: '1m' }],
  ['that cannot wait', {}],
])('a large cost is not starved by small ones %s', async (_, options) => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 100, per: '1s', weighted: true } });
  await send(circuit, 50, options);
  const { sent } = backlog(circuit, 1, { cost: 90, maxWait: '1m' });
  for (let i = 0; i < 24; i++) await tick(100).then(() => void send(circuit, 5, options));
  expect(sent).toHaveLength(1);
});
