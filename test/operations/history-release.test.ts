// The last release and this one share a history during a deploy, and after a rollback.
import { NestFactory } from '@nestjs/core';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { expect, it, onTestFinished } from 'vitest';
import { loadRelease } from '../../scripts/release.js';
import { adminApp } from '../support/admin.js';
import { captureLogs } from '../support/app.js';
import { fail, sleep, succeed } from '../support/calls.js';
import { eventually, keyOf } from '../support/fleet.js';
import { rowsOf } from '../support/incidents.js';
import { clientOf, redisServer } from '../support/redis.js';
import { describeRelease } from '../support/release.js';

const dep = { failureThreshold: 2, successThreshold: 1, openDuration: '10m', timeout: false };

describeRelease('a history that is shared with release', (version) => {
  async function fleet() {
    const redis = await redisServer();
    // With this quorum, each instance opens and closes by its own calls alone.
    const storeOptions = (instance) => {
      return {
        client: clientOf(redis.port),
        prefix: 'shop',
        instance,
        syncInterval: 500,
        quorum: 99,
      };
    };
    async function old(instance): Promise<any> {
      const [core, stores, admin] = await Promise.all(
        ['index.js', 'redis/index.js', 'admin/index.js'].map((path) => loadRelease(path, version)),
      );
      const store = new stores.RedisCircuitStore(storeOptions(instance));
      const imports = [
        core.CircuitBreakerModule.forRoot({ store, allowFaults: true, circuits: { dep } }),
        admin.CircuitBreakerAdminModule.register({ path: 'ops', unsafeWithoutGuards: true }),
      ];
      const { lines: logs, logger } = captureLogs();
      const settings = { logger, forceCloseConnections: true };
      const app = await NestFactory.create({ module: class Root {}, imports }, settings);
      await app.listen(0, '127.0.0.1');
      onTestFinished(() => app.close());
      const url = await app.getUrl();
      const registry = app.get(core.CircuitBreakerRegistry);
      const get = async (path) => (await fetch(`${url}/ops/${path}`)).json();
      return { app, logs, registry, get, circuit: registry.get('dep') };
    }
    function current(instance): Promise<any> {
      const store = new RedisCircuitStore(storeOptions(instance));
      return adminApp({ dep }, { root: { store, allowFaults: true } });
    }
    return { redis, old, current };
  }

  const told = (shop) => async () =>
    (await rowsOf(shop)).map(({ key = '', what, text }) => `${key} ${what}: ${text}`).reverse();
  const complaints = ({ logs }) => logs.filter((line) => line.includes('Ignored a value'));
  const withoutIds = (entries) => entries.map((entry) => ({ ...entry, outage: undefined }));

  /** One of each kind of record. */
  async function live({ circuit, registry }) {
    await fail(circuit, 3);
    circuit.probeNow('mended');
    await succeed(circuit);
    circuit.forKey('unpaid').forceOpen('no money');
    circuit.forKey('drill').inject({ duration: 20 }, 'game day');
    await sleep(30);
    circuit.trip('a rest');
    circuit.reset('rested');
    for (let key = 0; key < 22; key++) await fail(circuit.forKey(key), 2);
    await eventually(() => registry.history()).toContainEqual(
      expect.objectContaining({ opened: 2 }),
    );
  }

  it.each([
    ['old', 'current'],
    ['current', 'old'],
  ])('is whole when the %s release writes and the %s one reads', async (writes, reads) => {
    const made = await fleet();
    const writer = await made[writes]('writer');
    await live(writer);
    const outline = (entries) =>
      withoutIds(entries).map((one) => ({ ...one, at: one.type === 'keys' || one.at }));
    const written = outline(await writer.registry.history());
    await writer.app.close();

    const reader = await made[reads]('reader');
    expect(written.length).toBeGreaterThan(28);
    expect(outline(await reader.registry.history())).toEqual(written);
    expect(await told(reader)()).toEqual(
      expect.arrayContaining(
        [
          /^ Was open: 2 failures in a row, so it opened on writer.*a probe succeeded. 1 call was/,
          /^ Told to probe: .*“mended”/,
          /^unpaid Forced open: .*“no money”.*it is still/,
          /^drill Fault .*ran out/,
          /^ Tripped: .*“a rest”.*closed by hand/,
          /^19 Was open: .*until writer shut down/,
          /^ More keys: .*2 openings on writer/,
        ].map((pattern) => expect.stringMatching(pattern)),
      ),
    );
    expect(complaints(reader)).toEqual([]);
  });

  it('tells one outage of both in one row, and a kill switch of either', async () => {
    const { old, current } = await fleet();
    const both = [await old('old'), await current('new')];
    for (const shop of both) await fail(shop.circuit, 2).then(() => sleep(20));
    for (const shop of both) {
      await eventually(told(shop)).toEqual([expect.stringContaining('still open on old and new.')]);
    }
    for (const [index, { circuit }] of both.entries()) {
      const other = both[1 - index].circuit;
      other.reset();
      await eventually(() => circuit.state).toBe('closed');
      await sleep(20);
      circuit.forceOpen(`switch ${index}`);
      await eventually(() => other.state).toBe('open');
    }
    for (const shop of both) {
      await eventually(told(shop)).toEqual([
        expect.stringMatching(/Was open: 2 failures in a row, so it opened on old and new/),
        expect.stringContaining('Reset'),
        expect.stringMatching(/from old: “switch 0”. It was (open|in force) for/),
        expect.stringContaining('Reset'),
        expect.stringMatching(/from new: “switch 1”. After .* it is still/),
      ]);
      expect(complaints(shop)).toEqual([]);
    }
  });

  it('can be read by the release where calls went unanswered', async () => {
    const { redis, old, current } = await fleet();
    const writer = await current('new');
    await fail(writer.circuit, 2);
    await writer.app.close();
    // The record of a hang differs from this one only in its opening.
    const group = JSON.parse((await redis.admin.hget(keyOf('incidents'), 'ended:1'))!);
    const period = JSON.parse(group.periods[0].text);
    const hang = { trigger: 'unanswered', reason: 'calls are not being answered' };
    Object.assign(period.opening, hang, { lastFailure: undefined });
    group.periods[0].text = JSON.stringify(period);
    await redis.admin.hset(keyOf('incidents'), 'ended:1', JSON.stringify(group));

    for (const reader of [await old('old'), await current('next')]) {
      expect(await reader.registry.history()).toMatchObject([hang]);
      expect(await told(reader)()).toEqual([
        expect.stringContaining('Calls are not being answered, so it opened on new. It was open'),
      ]);
      expect(complaints(reader)).toEqual([]);
    }
  });

  it('lets the release end the period of a new instance that has died', async () => {
    const { redis, old, current } = await fleet();
    const writer = await current('new');
    await fail(writer.circuit, 2);
    const fields = () => redis.admin.hgetall(keyOf('incidents'));
    await eventually(async () => Object.keys(await fields()).join()).toContain('ongoing:');
    const whileOpen = await fields();
    await writer.app.close();
    const heard = Object.keys(whileOpen).find((name) => name.startsWith('heard:'))!;
    await redis.admin.del(keyOf('incidents'));
    await redis.admin.hset(keyOf('incidents'), { ...whileOpen, [heard]: '1 1', sweepAt: 0 });

    const reader = await old('old');
    await eventually(async () => Object.keys(await fields())).toContain('ended:1');
    expect(await told(reader)()).toEqual([
      expect.stringContaining('Nothing has been heard from new'),
    ]);
  });
});
