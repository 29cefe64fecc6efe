import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { fail, outcomeOf, succeed } from '../support/calls.js';
import { keyOf } from '../support/fleet.js';
import { keepLimited, rowsOf, throttle } from '../support/incidents.js';
import { lengthOf } from '../support/length.js';
import { httpError } from '../support/load.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { HEARTBEAT, virtualShops } from '../support/virtual-shops.js';

async function alone(dep = {}) {
  const { start, advance } = await virtualShops({ dep });
  return { ...(await start('shop')), advance };
}

async function onRedis(dep = {}) {
  const { admin } = await redisServer();
  return { admin, ...(await virtualShops({ dep }, admin)) };
}

const told = async (shop) => (await rowsOf(shop)).map(({ what, text }) => `${what}: ${text}`);

describe('a row', () => {
  test('tells each of two sellers that fail and recover within a minute', async () => {
    const shop = await alone();
    const [acme, globex] = ['acme', 'globex'].map((key) => shop.circuit.forKey(key));
    for (const step of [
      () => fail(acme, 3),
      () => fail(globex, 2),
      () => succeed(globex),
      () => succeed(acme),
    ]) {
      await step();
      await shop.advance(5000);
    }
    const cause = '2 failures in a row, so it opened. The last error was “Error: boom”.';
    expect(await rowsOf(shop)).toMatchObject([
      {
        key: 'globex',
        when: '00:00:05 – 00:00:10',
        text: `${cause} It was open for 5 s, until a probe succeeded. No call was refused.`,
      },
      {
        key: 'acme',
        when: '00:00:00 – 00:00:15',
        text: `${cause} It was open for 15 s, until a probe succeeded. 1 call was refused.`,
      },
    ]);
  });

  test("of a job's limit ends soon after the job's last call", async () => {
    const { start, advance, until } = await virtualShops({
      dep: { adaptive: true, maxWait: '1h', failureThreshold: 1000 },
    });
    const shop = await start('shop');
    let inFlight = 0;
    async function work() {
      if (inFlight >= 3) throw httpError(429);
      inFlight++;
      await new Promise((resolve) => setTimeout(resolve, 50));
      inFlight--;
    }
    const items = Array.from({ length: 200 }, () => outcomeOf(shop.circuit.execute(work)));
    await until(Promise.all(items));
    const jobEnd = Date.now();
    await advance(1100);
    const [row] = await rowsOf(shop);
    expect([row.what, shop.circuit.snapshot().limit]).toEqual(['Was limited', undefined]);
    expect(Date.parse(row.until) - jobEnd).toBeCloseTo(1100, -2);
  });

  test("has its times in the reader's zone, or in UTC if that is not known", async () => {
    const shop = await alone();
    shop.circuit.reset();
    const when = async (query) => (await rowsOf(shop, query))[0].when;
    expect(await when('locale=de&timeZone=Asia/Tokyo')).toBe('09:00:00');
    expect(await when('locale=!&timeZone=Nowhere')).toBe('00:00:00');
  });

  test('stands for a flood of keys, and says how many have not recovered', async () => {
    const shop = await alone();
    for (let key = 0; key < 100; key++) await fail(shop.circuit.forKey(key), 2);
    await shop.advance(120_000);
    for (let key = 0; key < 95; key++) await succeed(shop.circuit.forKey(key));
    const rows = await rowsOf(shop);
    expect([rows.length, rows[0].when]).toEqual([21, '00:00:00 – now']);
    expect(rows[0].text).toMatch(
      /stands for 80 openings. The keys include “20”, .* Still to recover: 5.$/,
    );
    shop.circuit.reset();
    expect((await rowsOf(shop))[1]).toMatchObject({
      when: '00:00:00 – 00:02:00',
      text: expect.stringContaining('All of them have ended.'),
    });
  });

  test("stands for an adaptive circuit's brief openings, but not for one that lasts", async () => {
    const shop = await alone({ adaptive: true, openDuration: 100 });
    for (const ms of [100, 100, 100, 2000]) {
      await fail(shop.circuit, 2);
      await shop.advance(ms);
      await succeed(shop.circuit);
      await shop.advance(6000);
    }
    expect(await told(shop)).toEqual([
      expect.stringContaining('open for 2 s'),
      'Brief changes: This row stands for 2 openings of under 1 s. Calls refused in all: 0.',
      expect.stringContaining('open for 100 ms'),
    ]);
  });

  test('says that a dry run lets calls through, but not of a kill switch', async () => {
    const shop = await alone({ enforce: false });
    await fail(shop.circuit, 2);
    await shop.advance(1000);
    shop.circuit.forceOpen();
    await fail(shop.circuit, 3);
    shop.circuit.reset();
    expect((await told(shop)).slice(1)).toEqual([
      expect.stringMatching(/^Forced open: .* 3 calls were refused\.$/),
      expect.stringMatching(/^Was open: .* This is a dry run, so calls go through\.$/),
    ]);
  });

  test('ends with a key that is evicted, unless the key is forced open', async () => {
    const shop = await alone({ maxKeys: 1 });
    shop.circuit.forKey('forced').forceOpen();
    await fail(shop.circuit.forKey('failing'), 2);
    await shop.advance(2000);
    await succeed(shop.circuit.forKey('new'));
    expect(await told(shop)).toEqual([
      expect.stringContaining('open for 2 s, until the key was dropped to make room'),
      'Forced open: It was forced open. After 2 s it is still in force.',
    ]);
  });

  test('ends a limit soon after it has run out, though nothing looks at the circuit', async () => {
    const shop = await alone({ adaptive: true, failureThreshold: 1000 });
    await throttle(shop.circuit, shop.advance);
    await shop.advance(3_600_000);
    expect(await told(shop)).toEqual([
      expect.stringMatching(/^Was limited: .* limited for \d s\./),
    ]);
  });
});

describe('a hang', () => {
  test('is told in plain words in the log, the row and the card, with no old failure', async () => {
    const { start, advance } = await virtualShops({ dep: {} }, undefined, {});
    const shop = await start('shop');
    for (let call = 0; call < 50; call++) await succeed(shop.circuit).then(() => advance(100));
    await fail(shop.circuit);
    await succeed(shop.circuit, 5);
    for (let call = 0; call < 200 && shop.circuit.state === 'closed'; call++) {
      void outcomeOf(shop.circuit.execute(() => new Promise(() => {})));
      await advance(100);
    }
    expect(shop.logs).toEqual([expect.stringContaining('opened: calls are not being answered.')]);
    expect(await told(shop)).toEqual([
      expect.stringMatching(/^Opened: Calls are not being answered, so it opened. After/),
    ]);
    expect(JSON.stringify([shop.logs, await shop.registry.history()])).not.toContain('boom');
    expect((await shop.get('circuits')).circuits[0].openCause).toEqual({
      since: shop.circuit.snapshot().openedAt,
      reason: 'calls are not being answered',
    });
  });
});

describe('keys that only await a call', () => {
  const health = ({ app }) => app.get(CircuitBreakerHealthIndicator).isHealthy('all').all;

  test('are not open keys, and degrade no health check, until one fails', async () => {
    const shop = await alone();
    for (let key = 0; key < 60; key++) await succeed(shop.circuit.forKey(key));
    shop.circuit.trip();
    expect(health(shop)).toMatchObject({
      status: 'degraded',
      circuits: { dep: { keys: { open: 60 } } },
    });
    await shop.advance(3000);
    expect(health(shop).status).toBe('up');
    expect(shop.circuit.snapshot().keys).toEqual({ total: 60, open: 0, awaitingCall: 60 });
    expect((await told(shop))[0]).toContain('Its wait is over');
    await fail(shop.circuit.forKey(7));
    await shop.advance(60_000);
    expect(health(shop)).toMatchObject({
      status: 'degraded',
      circuits: { dep: { keys: { open: 1 } } },
    });
  });

  test.each(['trip', 'forceOpen'])('include a mistyped one after %s', async (action) => {
    const shop = await alone();
    shop.circuit.forKey('acmee')[action]();
    expect(health(shop).status).toBe('up');
  });
});

describeWith('redis-server', "a fleet's history", () => {
  test('has a limit that lasts, and nothing that cannot be read', async () => {
    const { start, advance } = await onRedis({ adaptive: true, failureThreshold: 1000 });
    const [east, west] = [await start('east'), await start('west')];
    await throttle(east.circuit, advance);
    await keepLimited([east.circuit], advance);
    await advance(30_000);
    expect(await west.registry.history()).toMatchObject([
      { type: 'unlimited' },
      { type: 'limited' },
    ]);
    expect(west.logs.filter((line) => line.includes('Ignored a value in Redis'))).toEqual([]);
  });

  test("names the instance whose limit it gives, where another's differs", async () => {
    const { start, advance } = await onRedis({ adaptive: true, failureThreshold: 1000 });
    const [east, west] = [await start('east'), await start('west')];
    const firstRate = (shop) =>
      new Promise((resolve) => shop.registry.on('limited', ({ limit }) => resolve(limit.rate)));
    const rates = Promise.all([east, west].map(firstRate));
    await throttle(east.circuit, advance);
    const kept = keepLimited([east.circuit], advance);
    await throttle(west.circuit, (ms) => advance(8 * ms));
    await Promise.all([kept, keepLimited([west.circuit], advance)]);
    await advance(60_000);
    const [eastRate, westRate] = await rates;
    expect(eastRate).not.toBe(westRate);
    expect(await told(west)).toEqual([
      expect.stringContaining(
        `so it was at first limited to ${String(eastRate)} calls a second on east. It was also limited on west. It was limited for`,
      ),
    ]);
  });

  test("names the instance whose reason it gives, where another's differs", async () => {
    const { start, advance, until } = await onRedis();
    const [east, west] = [await start('east'), await start('west')];
    west.circuit.configure({ failureThreshold: 5 });
    await until(fail(east.circuit, 2));
    await advance(100);
    await until(fail(west.circuit, 5));
    await advance(100);
    expect((await told(east))[0]).toMatch(
      /^Opened: 2 failures in a row, so it opened on east\..* It was also open on west\./,
    );
  });

  test('blames no instance that only followed the votes of those in a drill', async () => {
    const { start, advance, until } = await onRedis();
    const shops = [await start('east'), await start('west'), await start('idle')];
    for (const { circuit } of shops.slice(0, 2)) {
      circuit.inject({ duration: '1m' });
      await until(succeed(circuit, 2));
      await advance(100);
    }

    expect(await told(shops[0])).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^Opened: It opened with the fleet on idle: “2 instances opened it”/),
        expect.stringMatching(/^Opened in a drill: .* so it opened on east and west\./),
      ]),
    );
  });

  test('gets what happened while Redis was away, once and in order', async () => {
    const { start, advance, until } = await onRedis();
    const [east, west] = [await start('east'), await start('west')];
    east.wire.cut = true;
    await until(fail(east.circuit, 2));
    await advance(4000);
    await until(succeed(east.circuit));
    east.circuit.configure({}, 'meanwhile');
    await until(fail(east.circuit.forKey('acme'), 2));
    east.wire.cut = false;
    await advance(20_000);
    const rows = await told(west);
    expect(rows).toEqual([
      expect.stringContaining('it is still open on east'),
      expect.stringContaining('“meanwhile”'),
      expect.stringContaining('open for 4 s, until a probe succeeded'),
    ]);
    expect(await told(east)).toEqual(rows);
  });

  test("shares an ongoing period beyond an instance's part once there is room", async () => {
    const { start, advance } = await onRedis({ maxKeys: 3000 });
    const [east, west] = [await start('east', { routes: false }), await start('west')];
    await advance(2 * HEARTBEAT);
    for (let key = 0; key < 2000; key++) east.circuit.forKey(key).trip();
    await fail(east.circuit, 2);
    const outages = () => rowsOf(west, 'search=failures');
    await advance(2 * HEARTBEAT);
    expect(await outages()).toEqual([]);
    east.circuit.forKey(0).reset();
    await advance(2 * HEARTBEAT);
    expect(await outages()).toMatchObject([{ ongoingOn: ['east'] }]);
  });

  test('does not count the time for which no instance ran', async () => {
    const { start, advance, until } = await onRedis();
    const first = await start('first');
    await fail(first.circuit, 2);
    await advance(15_000);
    await first.stop();
    await advance(6000);
    const second = await start('second');
    await until(fail(second.circuit, 2));
    await advance(6000);
    await until(succeed(second.circuit));
    expect(await told(second)).toEqual([
      expect.stringMatching(/on second\..* open for 6 s, until a probe/),
      expect.stringMatching(/on first\..* open for 15 s, until first shut down/),
    ]);
    const { history } = await second.get('history?fold=true');
    expect(history).toMatchObject([
      { type: 'closed', durationMs: expect.closeTo(6000, -3) },
      { type: 'opened', instance: 'second' },
      { type: 'opened', instance: 'first' },
    ]);
  });

  test('keeps that a killed instance was open, once its records have been swept', async () => {
    const { start, advance, admin } = await onRedis();
    const [east, west] = [await start('east'), await start('west')];
    await fail(east.circuit, 2);
    await advance(10_500);
    east.kill();
    await advance(12 * 60_000);
    expect(
      (await admin.hkeys(keyOf('incidents'))).filter((name) => name.startsWith('ongoing')),
    ).toEqual([]);
    expect(await told(west)).toEqual([
      expect.stringMatching(
        /open for 10 s, and no recovery was seen. Nothing has been heard from east since 00:00:10/,
      ),
    ]);
  });

  test('has an outage that goes on again after its records are deleted', async () => {
    const { start, advance, admin } = await onRedis();
    const [east, west] = [await start('east'), await start('west')];
    await fail(east.circuit, 2);
    await advance(1000);
    await admin.del(keyOf('incidents'));
    await advance(4000);
    expect(await told(west)).toEqual([
      expect.stringContaining('After 5 s it is still open on east.'),
    ]);
  });

  const size = lengthOf({ short: 60, full: 200 });
  test(`takes little room for three outages of ${size} instances, and keeps an action`, async () => {
    const { start, advance, until, admin } = await onRedis({ openDuration: 100 });
    const shops = await Promise.all(
      Array.from({ length: size }, (_, i) => start(`shop-${i}`, { routes: i === 0 })),
    );
    shops[1]!.circuit.configure({}, 'before it all');
    for (let outage = 0; outage < 3; outage++) {
      await Promise.all(shops.map(({ circuit }) => fail(circuit, 2)));
      await advance(500);
      while (shops.some(({ circuit }) => circuit.state !== 'closed')) {
        await until(Promise.all(shops.map(({ circuit }) => succeed(circuit))));
        await advance(500);
      }
    }
    const outage = expect.stringMatching(
      new RegExp(
        `^Was open: 2 failures in a row, so it opened on .* and 3 more\\..* also open on .* and ${size - 9} more\\.`,
      ),
    );
    expect(await told(shops[0])).toEqual([
      outage,
      outage,
      outage,
      expect.stringContaining('before it all'),
    ]);
    expect((await shops[0]!.registry.history()).length).toBeLessThan(50);
    expect(await admin.xlen(keyOf('history'))).toBeLessThan(50);
    const ended = Object.entries(await admin.hgetall(keyOf('incidents'))).filter(([name]) =>
      name.startsWith('ended'),
    );
    expect(ended.map(([, text]: any) => text.length < 12_000)).toEqual([true, true, true]);
  }, 120_000);

  test("has nothing of a retried or answered call's error but its name and message", async () => {
    const { start, advance, until, admin } = await onRedis({
      retry: { attempts: 2, delay: '5ms' },
    });
    const shop = await start('shop');
    const heard: string[] = [];
    shop.registry.events$.subscribe(({ type }) => heard.push(type));
    const error = Object.assign(httpError(503), { headers: { authorization: 'sesame' } });
    await until(shop.circuit.execute(() => Promise.reject(error), { fallback: () => 'cached' }));
    await advance(100);
    expect(heard).toEqual(expect.arrayContaining(['retry', 'fallback', 'opened']));
    const routes = ['history', 'history?rows=true', 'circuits', 'circuits/dep/keys'];
    const everything = [
      await admin.hgetall(keyOf('incidents')),
      await admin.xrange(keyOf('history'), '-', '+'),
      await Promise.all(routes.map(shop.get)),
    ];
    expect(JSON.stringify(everything)).toContain(error.message);
    expect(JSON.stringify(everything)).not.toContain('sesame');
  });

  test('keeps the last 500 incidents', async () => {
    const { start, advance, admin } = await onRedis();
    const shop = await start('shop');
    for (let key = 0; key < 520; key++) {
      shop.circuit.forKey(key).trip();
      shop.circuit.forKey(key).reset();
    }
    await advance(1000);
    const names = await admin.hkeys(keyOf('incidents'));
    const counts = ['ended', 'latest', 'action', 'ongoing'].map(
      (kind) => names.filter((name) => name.startsWith(`${kind}:`)).length,
    );
    expect(counts).toEqual([500, 500, 1000, 0]);
  });

  describe('from release 0.2', () => {
    const START = Date.UTC(2030, 0) - 3_600_000;
    const write = (admin, second, instance, entry) => {
      const stamp = START + second * 1000;
      const full = {
        type: entry.type,
        circuit: 'dep',
        at: new Date(stamp).toISOString(),
        ...entry,
        instance,
      };
      const item = JSON.stringify({ id: `${instance}:${second}`, entry: full, stamp });
      return admin.xadd(keyOf('history'), 'MAXLEN', 1000, '*', 'item', item);
    };
    const opened = {
      type: 'opened',
      from: 'closed',
      trigger: 'failures-in-a-row',
      reason: '5 failures in a row',
    };
    const closed = {
      type: 'closed',
      from: 'half-open',
      trigger: 'probe',
      reason: '3 probes succeeded',
      refused: 2,
    };

    test('opens whole, also the limits that the release could not read', async () => {
      const { start, admin } = await onRedis();
      const stored: [number, string, object][] = [
        [0, 'a', opened],
        [1, 'b', opened],
        [7, 'a', { ...closed, durationMs: 7000 }],
        [34, 'b', { ...closed, durationMs: 33_000 }],
        [
          50,
          'a',
          {
            type: 'limited',
            trigger: 'shedding',
            reason: 'calls are being rejected',
            limit: { rate: 5 },
          },
        ],
        [64, 'a', { type: 'unlimited', reason: 'over', durationMs: 14_000, refused: 3 }],
        [70, 'a', { type: 'keys', opened: 2, closed: 1, keys: ['x', 'y'] }],
        [80, 'b', { ...opened, key: 'acme' }],
        [81, 'a', { ...opened, key: 'acme' }],
      ];
      for (const [second, instance, entry] of stored) await write(admin, second, instance, entry);
      const shop = await start('new');
      expect(await shop.registry.history()).toMatchObject(
        stored.map(([, , entry]) => entry).reverse(),
      );
      expect(await told(shop)).toEqual([
        expect.stringMatching(/on a. An earlier release wrote this, and recorded no end./),
        expect.stringMatching(/on b. An earlier release wrote this, and recorded no end./),
        expect.stringMatching(/^More keys: .* 2 openings on a. The keys include “x” and “y”./),
        expect.stringMatching(/limited to 5 calls a second on a. It was limited for 14 s/),
        expect.stringMatching(
          /opened on a and b. It was open for 34 s, until 3 probes succeeded. The last to recover was b./,
        ),
      ]);
    });

    test('shows no old kill switch as in force, once its reset has been pushed out', async () => {
      const { start, advance, admin } = await onRedis();
      await write(admin, 0, 'old', { type: 'action', action: 'force-open', reason: 'by the old' });
      const shop = await start('new');
      shop.circuit.reset();
      await advance(100);
      expect((await told(shop))[1]).toContain('in force for 1 h, until it was reset');
      for (let i = 0; i < 1000; i++) shop.circuit.forKey('other').reset();
      await advance(1000);
      expect(await rowsOf(shop, 'search=Forced')).toEqual([]);
    });
  });
});
