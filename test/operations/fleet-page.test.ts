import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { expect, it } from 'vitest';
import { adminApp } from '../support/admin.js';
import { proxy, soon, useBrowser } from '../support/browser.js';
import { fail, sleep, succeed } from '../support/calls.js';
import { describeWith } from '../support/programs.js';
import { clientOf, redisServer } from '../support/redis.js';

async function pair() {
  const redis = await redisServer();
  function join(instance) {
    const options = { prefix: 'shop', instance, syncInterval: 200, quorum: 2 };
    const store = new RedisCircuitStore({ client: clientOf(redis.port), ...options });
    const admin = { actor: () => 'on-call' };
    return adminApp({ dep: {} }, { root: { store, allowFaults: true }, admin });
  }
  const [east, west] = [await join('east'), await join('west')];
  return { east, west, join, ...(await proxy(east.url, west.url)) };
}

const apart = (one, other) => Math.abs(Date.parse(one) - Date.parse(other));

describeWith('redis-server', 'the admin routes of a fleet', () => {
  it("give a newcomer the outage's start, and an override's time and actor", async () => {
    const { east, west, join } = await pair();
    await east.post('dep/force-open', { key: 'acme', reason: 'unpaid' });
    await Promise.all([east, west].map(({ circuit }) => fail(circuit, 2)));
    await soon(async () => (await east.get('circuits/dep')).openedBy).toEqual(['east', 'west']);
    const [{ at }] = (await east.get('overrides')).overrides;
    await sleep(2000);

    const late = await join('late');
    const { openedAt, since } = late.circuit.snapshot();
    expect(apart(openedAt, since)).toBeGreaterThan(1500);
    expect(apart(openedAt, east.circuit.snapshot().openedAt)).toBeLessThan(1000);
    const [override] = (await late.get('overrides')).overrides;
    expect(override).toMatchObject({ key: 'acme', actor: 'on-call', instance: 'east' });
    expect(apart(override.at, at)).toBeLessThan(1000);
    expect(late.circuit.forKey('acme').snapshot().openedAt).toBe(override.at);
  });

  it('list an action before what it did', async () => {
    const { east, west } = await pair();
    for (let round = 0; round < 5; round++) {
      east.circuit.forceOpen();
      east.circuit.reset();
    }
    const told = async () =>
      (await west.get('history')).history.map((one) => one.action ?? one.type);
    await soon(told).toEqual(Array(5).fill(['closed', 'reset', 'opened', 'force-open']).flat());
  });

  describeWith('chromium', 'behind a round-robin proxy', () => {
    const open = useBrowser();

    it("stay with one instance, and never mix two instances' counts", async () => {
      const { east, west, url } = await pair();
      await succeed(east.circuit, 500);
      await succeed(west.circuit, 7);
      const { page, text } = await open(url);
      for (const [instance, calls] of [
        ['east', 500],
        ['west', 7],
      ] as const) {
        await page.getByLabel('Instance').selectOption(instance);
        await soon(text('#source')).toContain(`Counts from ${instance}`);
        const chart = () => page.getByRole('img').getAttribute('aria-label');
        await soon(chart).toContain(`${calls} calls succeeded`);
        for (let poll = 0; poll < 4; poll++) {
          await page.waitForResponse(/circuits\?/);
          expect(await chart()).toContain(`: ${calls} calls succeeded`);
        }
      }
    });

    it('tell one outage in one row, and who opened it', async () => {
      const { east, west, url } = await pair();
      const { page, text, act } = await open(url, '#circuit=dep');
      for (const { circuit } of [east, west]) await fail(circuit, 2);
      await soon(text('#story')).toContain('Opened by east, west');
      await soon(text('#history')).toMatch(
        /^\S+ – now\s+dep\s+Opened\s+2 failures in a row, so it opened on east and west.*boom.*\.$/,
      );
      await act(page.locator('#story'), 'Force open');
      await soon(text('#done')).toContain('It has reached the fleet.');
    });

    it('inject a fault into the instance that is shown, and lift it', async () => {
      const { east, west, url } = await pair();
      const { page, text, act } = await open(url, '#circuit=dep');
      await page.getByLabel('Instance', { exact: true }).selectOption('west');
      await act(page.locator('#story'), 'Inject fault');
      await soon(text('#done')).toContain('It reached west only.');
      await soon(text('#overrides')).toContain('100% of attempts fail');
      expect(await succeed(east.circuit)).toBe('ok');
      expect(await succeed(west.circuit)).toBeInstanceOf(Error);
      await act(page.locator('#overrides'), 'Lift');
      await soon(text('#history')).toMatch(/Fault ended\s+.* by on-call on west: “because”/);
      expect(await succeed(west.circuit)).toBe('ok');
    });
  });
});
