// Plays random incidents, watches the circuits' own states meanwhile, and holds the history to that.
import { describe, expect, test, vi } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { fail, succeed } from '../support/calls.js';
import { rowsOf, throttle } from '../support/incidents.js';
import { lengthOf } from '../support/length.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { HEARTBEAT, virtualShops } from '../support/virtual-shops.js';

const SEEDS = Number(process.env.HISTORY_SEEDS ?? lengthOf({ short: 1, full: 4 }));
const STEPS = 40;
const LOOK_EVERY = 500;
const SLACK = LOOK_EVERY + 100;
const CIRCUITS = { stock: {}, search: { adaptive: true, failureThreshold: 1000 } };
const STOCK = [undefined, 'acme', 'globex'].map((key) => ({ circuit: 'stock', key }));
const SEARCH = { circuit: 'search', key: undefined };
const ACTIONS = ['trip', 'forceOpen', 'forceClosed', 'reset', 'reset', 'reset'];

const isOf = (address) => (other) => other.circuit === address.circuit && other.key === address.key;
const circuitOf = ({ registry }, { circuit, key }) =>
  key ? registry.get(circuit).forKey(key) : registry.get(circuit);

/** What really happened: each time that an instance was open or limited, each action and fault. */
class Truth {
  parts: any[] = [];
  actions: string[] = [];
  faults: any[] = [];
  /** By instance and key: whether it has failed, or been ordered open, since it was last closed. */
  private readonly ownTrouble = new Set<string>();

  blame(shop, key) {
    this.ownTrouble.add(`${shop} ${key}`);
  }

  look(shop) {
    for (const address of [...STOCK, SEARCH]) {
      const { state, limit, reason } = circuitOf(shop, address).snapshot();
      const id = `${shop.name} ${address.key}`;
      // The row of a circuit tells of the keys that were opened with it.
      const withCircuit = address.key && reason?.startsWith('whole') && !this.ownTrouble.has(id);
      const part = this.ongoing(shop).find(isOf(address));
      if (state === 'closed' && !limit) {
        this.ownTrouble.delete(id);
        if (part) part.end = Date.now();
      } else if (!part && !withCircuit) {
        this.parts.push({ ...address, shop: shop.name, start: Date.now(), end: Infinity, reason });
      }
    }
  }

  ongoing(shop) {
    return this.parts.filter((part) => part.shop === shop.name && part.end === Infinity);
  }

  gone(shop, how) {
    for (const part of this.ongoing(shop)) Object.assign(part, { end: Date.now(), how });
    this.faults = this.faults.filter(
      (fault) => fault.shop !== shop.name || fault.until < Date.now(),
    );
    // An instance tells of an expiry with its next heartbeat, unless it is killed first.
    for (const fault of this.faults) {
      fault.untold ||=
        how === 'killed' && fault.shop === shop.name && fault.until > Date.now() - HEARTBEAT;
    }
  }

  /** The times for which at least one instance had trouble. */
  outages(address) {
    const outages: any[] = [];
    for (const part of this.parts.filter(isOf(address))) {
      const last = outages.at(-1);
      if (!last || part.start >= last.end) outages.push({ ...part, parts: [part] });
      else if (last.parts.push(part) && part.end > last.end)
        Object.assign(last, { end: part.end, how: part.how });
    }
    return outages;
  }
}

async function play(seed, admin, check) {
  const random = seeded(seed);
  vi.spyOn(Math, 'random').mockImplementation(seeded(seed + 1));
  const pick = (list) => list[Math.floor(random() * list.length)];
  const { start, advance, until } = await virtualShops(CIRCUITS, admin);
  let truth = new Truth();
  let count = 0;
  const shops: any[] = [];

  async function join() {
    const name = `shop-${count++}`;
    const listen = (registry) =>
      registry.on('action', ({ action, key }) => {
        if (action === 'trip' || action === 'force-open') truth.blame(name, key);
      });
    shops.push(await start(name, { listen }));
  }
  async function watch(ms) {
    for (let left = ms; left > 0; left -= LOOK_EVERY) {
      for (const shop of shops) truth.look(shop);
      await advance(Math.min(left, LOOK_EVERY));
    }
  }
  async function failOn(shop, address, step) {
    const circuit = circuitOf(shop, address);
    const before = circuit.snapshot().totals.failures;
    await until(fail(circuit, 2, new Error(`error ${step}`)));
    if (circuit.snapshot().totals.failures > before) truth.blame(shop.name, address.key);
  }
  async function replace(shop, how) {
    truth.gone(shop, how);
    shops.splice(shops.indexOf(shop), 1);
    await (how === 'killed' ? shop.kill() : shop.stop());
    await watch(4 * HEARTBEAT);
    if (!admin) truth = new Truth();
    await join();
  }

  const moves = {
    fail: failOn,
    async failEverywhere(_, address, step) {
      for (const shop of shops) await failOn(shop, address, step);
    },
    recover: (shop, address) => until(succeed(circuitOf(shop, address))),
    async recoverEverywhere(_, address) {
      for (const shop of shops) await until(succeed(circuitOf(shop, address)));
    },
    act(shop, address, step) {
      const [circuit, action] = [circuitOf(shop, address), pick(ACTIONS)];
      if (action === 'trip' && circuit.snapshot().override) return;
      const reason = `${address.key ? 'key' : 'whole'} ${step}.`;
      circuit[action](reason);
      truth.actions.push(reason);
      if (action !== 'reset') return;
      const lifted = ({ key, until }) =>
        until > Date.now() && (!address.key || key === address.key);
      truth.faults = truth.faults.filter((fault) => !lifted(fault));
    },
    async limit(shop) {
      for (let round = 0; round < 4; round++) {
        await throttle(circuitOf(shop, SEARCH), (ms) => watch(10 * ms));
        await watch(2500);
      }
    },
    inject(shop, address, step) {
      const circuit = circuitOf(shop, address);
      if (circuit.snapshot().fault) return;
      circuit.inject({ failureRate: 0, duration: 7250 }, `fault ${step}.`);
      truth.actions.push(`fault ${step}.`);
      truth.faults.push({ ...address, shop: shop.name, until: Date.now() + 7250 });
    },
    async failWhileCutOff(shop, address, step) {
      shop.wire.cut = true;
      await failOn(shop, address, step);
      await watch(pick([1, 5]) * HEARTBEAT);
      shop.wire.cut = false;
      await watch(8 * HEARTBEAT);
    },
    restart: (shop) => replace(shop, 'stopped'),
    kill: (shop) => replace(shop, 'killed'),
  };
  const everyday = [
    'fail',
    'failEverywhere',
    'recover',
    'recoverEverywhere',
    'recoverEverywhere',
    'act',
  ];
  const rare = ['limit', 'inject', ...(admin ? ['failWhileCutOff', 'restart', 'kill'] : [])];

  for (let i = admin ? 1 + (seed % 3) : 1; i > 0; i--) await join();
  for (let step = 1; step <= STEPS; step++) {
    const move = !admin && step === 8 ? 'restart' : pick(random() < 0.75 ? everyday : rare);
    await moves[move](pick(shops), pick(STOCK), step);
    // Slow enough to be no flood.
    await watch(3500 + 3000 * random());
    for (const shop of shops) truth.look(shop);
    if (step % 10 === 0) await check(truth, pick(shops), Boolean(admin));
  }
  expect(truth.parts.length).toBeGreaterThan(0);
}

const near = (a, b, slack = SLACK) => a === b || Math.abs(a - b) <= slack;

async function checkRows(truth: Truth, shop, shared) {
  const all = (await rowsOf(shop)).map((row) => ({
    ...row,
    start: Date.parse(row.at),
    end: row.ongoingOn ? Infinity : Date.parse(row.until),
  }));
  for (const address of [...STOCK, SEARCH]) {
    const outages = truth.outages(address);
    for (const row of all
      .filter(isOf(address))
      .filter(({ type }) => type === 'incident')
      .reverse()) {
      const story = JSON.stringify({ row, outages }, null, 1);
      const told = outages.splice(
        0,
        outages.findLastIndex(({ start }) => start < row.end - 100) + 1,
      );
      const [first, last] = [told[0], told.at(-1)];
      expect(first && near(row.start, first.start), `the start: ${story}`).toBe(true);
      const unheard = last.parts.some(({ how }) => how === 'killed') ? HEARTBEAT : 0;
      expect(near(row.end, last.end, SLACK + unheard), `the end: ${story}`).toBe(true);
      // Only an outage that nobody saw end may go on in another.
      const recovered = told
        .slice(0, -1)
        .filter(({ how, end }, i) => !how && !near(end, told[i + 1].start));
      expect(recovered, `two in one row: ${story}`).toEqual([]);

      const parts = told.flatMap((outage) => outage.parts);
      const causes = parts
        .filter(({ start }) => near(start, first.start))
        .map(({ reason }) => reason);
      const cause = new RegExp(causes.map((one) => one ?? 'asks for fewer calls').join('|'), 'i');
      if (!causes.some((one) => one?.startsWith('whole') && address.key))
        expect(row.text, story).toMatch(cause);
      const stillOn = parts.filter(({ end }) => end === Infinity).map((part) => part.shop);
      if (shared) expect(new Set(row.ongoingOn), story).toEqual(new Set(stillOn));
      if (last.how === 'killed') expect(row.text, story).toContain('Nothing has been heard from');
    }
    expect(outages, 'outages with no row').toEqual([]);
  }
  for (const reason of truth.actions) {
    expect(all.map(({ text }) => text).join('\n')).toContain(`“${reason}”`);
  }
  const expired = truth.faults.filter(({ until }) => until < Date.now() - HEARTBEAT);
  const expiries = all.filter(
    ({ what, start }) => what === 'Fault expired' && start < Date.now() - HEARTBEAT,
  );
  expect(expiries.length).toBeLessThanOrEqual(expired.length);
  for (const fault of expired.filter(({ untold }) => !untold)) {
    expect(expiries.filter(isOf(fault)).some(({ start }) => near(start, fault.until))).toBe(true);
  }
}

/** `history()` has an entry for each outage that an instance's own rules began, at its time. */
async function checkEntries(truth: Truth, { registry }, shared) {
  const entries = await registry.history();
  for (const address of [...STOCK, SEARCH]) {
    const own = entries.filter(isOf(address));
    const at = (time, ...types) =>
      own.find((entry) => types.includes(entry.type) && near(Date.parse(entry.at), time));
    const ids = new Set();
    for (const outage of truth.outages(address)) {
      if (outage.reason && outage.reason !== '2 failures in a row') continue;
      const story = JSON.stringify({ outage, own }, null, 1);
      const opening = at(outage.start, 'opened', 'limited');
      expect(opening, `no opening: ${story}`).toBeDefined();
      const seenToEnd = outage.end < Infinity && !outage.how;
      const byHand = entries.some(
        (entry) => entry.action && near(Date.parse(entry.at), outage.end),
      );
      if (!seenToEnd) continue;
      if (!byHand && !shared)
        expect(at(outage.end, 'closed', 'unlimited'), `no closing: ${story}`).toBeDefined();
      expect(ids.has(opening.outage), `two outages with one id: ${story}`).toBe(false);
      if (opening.outage) ids.add(opening.outage);
    }
  }
}

const seeds = Array.from({ length: SEEDS }, (_, i) => i + 1);

async function check(truth, shop, shared) {
  await checkEntries(truth, shop, shared);
  await checkRows(truth, shop, shared);
}

describe('the history of one process', () => {
  test.each(seeds)('agrees with what happened, seed %i', (seed) => play(seed, undefined, check));
});

describeWith('redis-server', 'the history of a fleet', () => {
  // The last two have an override on a key and another on its whole circuit.
  test.each([...seeds, 19, 79])(
    'agrees with what happened, seed %i',
    async (seed) => play(seed, (await redisServer()).admin, check),
    60_000,
  );
});
