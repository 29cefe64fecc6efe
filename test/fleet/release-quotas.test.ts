import { expect, it } from 'vitest';
import { send, usedIn } from '../quotas/support.js';
import { fleet } from '../support/fleet.js';
import { clientOf } from '../support/redis.js';
import { describeRelease, releasedInstanceOn } from '../support/release.js';

const REQUESTS = { limit: 10, per: '1h', shared: true };
const TOKENS = { limit: 100, per: '1h', shared: true, weighted: true };

async function served(circuit, count, cost?) {
  const outcomes = await Promise.all(Array.from({ length: count }, () => send(circuit, cost)));
  return outcomes.filter((outcome) => outcome === 'ok').length;
}

async function starters(rateLimit) {
  const { redis, join } = await fleet(0, { rateLimit });
  return { old: () => releasedInstanceOn(clientOf(redis.port), { rateLimit }), new: join };
}

const complaints = (instances) =>
  instances.flatMap(({ logs }) => logs).filter((line) => !/its rateLimit has no room/.test(line));

describeRelease('a shared quota beside release', () => {
  const orders = [
    ['old', 'new'],
    ['new', 'old'],
  ];

  it.each(orders)(
    'is one window for each key, used by %s and then by %s',
    async (first, second) => {
      const start = await starters(REQUESTS);
      const [a, b] = [await start[first](), await start[second]()];
      expect(await served(a.circuit, 3)).toBe(3);
      expect(await served(b.circuit, 3)).toBe(3);
      expect(await served(b.circuit.forKey('tenant'), 3)).toBe(3);
      expect(await served(a.circuit, 20)).toBe(4);
      expect(await served(b.circuit, 20)).toBe(0);
      expect(await served(a.circuit.forKey('tenant'), 20)).toBe(7);
      expect(complaints([a, b])).toEqual([]);
    },
  );

  it.each(orders)('keeps what %s instances used, once only %s ones run', async (first, second) => {
    const start = await starters([REQUESTS, TOKENS]);
    const before = await start[first]();
    expect(await served(before.circuit, 3, 20)).toBe(3);
    await before.app.close();

    // It has no count of its own, so all that it knows comes from Redis.
    const after = await start[second]();
    expect(await served(after.circuit, 5, 20)).toBe(2);
    expect(usedIn(after.circuit)).toEqual([5, 100]);
    expect(complaints([before, after])).toEqual([]);
  });

  it('gives a job on each kind of instance no more than the window between them', async () => {
    const start = await starters({ ...REQUESTS, limit: 100 });
    const both = [await start.old(), await start.new()];
    const job = ({ circuit }) =>
      Array.from({ length: 100 }, () => send(circuit, undefined, { maxWait: '500ms' }));
    const outcomes = await Promise.all(both.flatMap(job));
    expect(outcomes.filter((outcome) => outcome === 'ok')).toHaveLength(100);
  });
});
