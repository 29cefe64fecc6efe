// Plays random fleets, notes what it makes happen, and holds every row and card to those notes.
import { describe, expect, test, vi } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { fail, succeed } from '../support/calls.js';
import { keepLimited, rowsOf, throttle } from '../support/incidents.js';
import { lengthOf } from '../support/length.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { HEARTBEAT, virtualShops } from '../support/virtual-shops.js';

const SEEDS = Number(process.env.HISTORY_SEEDS ?? lengthOf({ short: 2, full: 8 }));
const STEPS = 40;
const LOOK_EVERY = 500;
const SLACK = LOOK_EVERY + 100;
const FAULT_MS = 14_250;
const CIRCUITS = { stock: {}, search: { adaptive: true, failureThreshold: 1000 } };
const STOCK = [undefined, 'acme', 'globex'].map((key) => ({ circuit: 'stock', key }));
const SEARCH = { circuit: 'search', key: undefined };
const ACTIONS = ['trip', 'forceOpen', 'forceClosed', 'reset', 'reset', 'reset'];

const isOf = (address) => (other) => other.circuit === address.circuit && other.key === address.key;
const reaches = (target, other) =>
  target.circuit === other.circuit && (!target.key || target.key === other.key);
const circuitOf = ({ registry }, { circuit, key }) =>
  key ? registry.get(circuit).forKey(key) : registry.get(circuit);
/** The true time. `Date.now()` is that of a shop, in a listener of its events. */
const now = () => new Date().getTime();
const goesOn = ({ end }) => end > now();

/** What really happened. */
class Truth {
  /** Each time for which an instance was open or limited, with its one cause. */
  parts: any[] = [];
  actions: any[] = [];
  faults: any[] = [];

  begin(shop, address, cause, failed = false) {
    const part = this.ongoing(shop).find(isOf(address));
    if (part?.cause === cause) return;
    if (part) part.end = now();
    this.parts.push({ ...address, shop: shop.name, cause, failed, start: now(), end: Infinity });
  }

  /** Notes what the test only set going: a limit, or a recovery. */
  look(shop) {
    for (const address of [...STOCK, SEARCH]) {
      const { state, limit } = circuitOf(shop, address).snapshot();
      const part = this.ongoing(shop).find(isOf(address));
      if (limit) this.begin(shop, address, 'limit');
      else if (state === 'closed' && part) part.end = now();
    }
  }

  /** An order to open has reached an instance, from the test or by way of Redis. */
  ordered(shop, { action, reason, ...target }) {
    for (const part of this.ongoing(shop)) if (reaches(target, part)) part.end = now();
    if (action === 'trip') this.begin(shop, { circuit: target.circuit, key: target.key }, reason);
  }

  act(shop, address, action, reason) {
    for (const other of this.actions.filter(isOf(address))) {
      if (action !== 'trip' && other.end === Infinity) other.end = now();
    }
    const end = action.startsWith('force') ? Infinity : NaN;
    this.actions.push({ ...address, shop: shop.name, action, reason, start: now(), end });
    for (const fault of this.faults.filter(goesOn)) {
      if (action === 'reset' && reaches(address, fault)) fault.end = now();
    }
  }

  ongoing(shop) {
    return this.parts.filter((part) => part.shop === shop.name && part.end === Infinity);
  }

  gone(shop, how) {
    for (const part of [...this.parts, ...this.faults].filter((one) => one.shop === shop.name)) {
      // An instance tells of a fault's expiry with its next heartbeat, unless it is killed first.
      if (how === 'killed' && part.end > now() - HEARTBEAT) part.unheard = true;
      if (goesOn(part)) Object.assign(part, { end: now(), how });
    }
  }

  /** The parts with one cause, joined where they overlap. */
  incidents(address, cause) {
    const incidents: any[] = [];
    for (const part of this.parts.filter((one) => isOf(address)(one) && one.cause === cause)) {
      const last = incidents.at(-1);
      if (!last || part.start > last.end) incidents.push({ ...part, parts: [part] });
      else if (last.parts.push(part) && part.end > last.end)
        Object.assign(last, { end: part.end, how: part.how });
    }
    return incidents;
  }
}

async function play(seed, admin) {
  const random = seeded(seed);
  vi.spyOn(Math, 'random').mockImplementation(seeded(seed + 1));
  const pick = (list) => list[Math.floor(random() * list.length)];
  const { start, advance, until } = await virtualShops(CIRCUITS, admin);
  let truth = new Truth();
  let count = 0;
  const shops: any[] = [];
  const skews = new Map<string, number>();

  async function join() {
    const name = `shop-${count++}`;
    function listen(registry) {
      registry.on('action', (event) => {
        const opens = event.action === 'trip' || event.action === 'force-open';
        if (opens && circuitOf({ registry }, event).state !== 'closed')
          truth.ordered({ name }, event);
      });
      registry.on('opened', ({ circuit, key, from, trigger, reason }) => {
        const followsVote =
          from === 'closed' && trigger === 'fleet' && !reason.startsWith('action');
        if (followsVote) truth.begin({ name }, { circuit, key }, 'failures');
      });
    }
    const skew = admin ? pick([0, -3_600_000, 45_000]) : 0;
    skews.set(name, skew);
    shops.push(await start(name, { listen, skew }));
  }
  async function watch(ms) {
    // News of the last move takes a moment to go round.
    await advance(10);
    for (let left = ms; left > 0; left -= LOOK_EVERY) {
      for (const shop of shops) truth.look(shop);
      await advance(Math.min(left, LOOK_EVERY));
    }
  }
  /** Makes calls, and notes it if their failure opens the circuit or keeps it open. */
  async function call(shop, address, send) {
    truth.look(shop);
    const circuit = circuitOf(shop, address);
    const { fault } = circuit.snapshot();
    const stop = shop.registry.on('opened', (event) => {
      if (event.trigger === 'fleet' || !isOf(address)(event)) return;
      truth.begin(shop, address, fault ? 'fault' : 'failures', true);
    });
    await until(shop.run(() => send(circuit)));
    stop();
    truth.look(shop);
  }
  const failOn = (shop, address) => call(shop, address, (circuit) => fail(circuit, 2));
  const recover = (shop, address) => call(shop, address, succeed);
  async function replace(shop, how) {
    truth.gone(shop, how);
    shops.splice(shops.indexOf(shop), 1);
    await (how === 'killed' ? shop.kill() : shop.stop());
    await watch(pick([4, 15]) * HEARTBEAT);
    if (!admin) truth = new Truth();
    await join();
  }

  const moves = {
    fail: failOn,
    async failEverywhere(_, address) {
      for (const shop of shops) await failOn(shop, address);
    },
    recover,
    async recoverEverywhere(_, address) {
      for (const shop of shops) await recover(shop, address);
    },
    act(shop, address, step) {
      const [circuit, action] = [circuitOf(shop, address), pick(ACTIONS)];
      if (action === 'trip' && circuit.snapshot().override) return;
      truth.act(shop, address, action, `action ${step}.`);
      shop.run(() => circuit[action](`action ${step}.`));
    },
    async limit(shop) {
      const circuit = circuitOf(shop, SEARCH);
      await shop.run(() => throttle(circuit, advance));
      await shop.run(() => keepLimited([circuit], watch));
    },
    async inject(shop, address, step) {
      const circuit = circuitOf(shop, address);
      if (circuit.snapshot().fault) return;
      const reason = `fault ${step}.`;
      shop.run(() => circuit.inject({ duration: FAULT_MS }, reason));
      truth.faults.push({
        ...address,
        shop: shop.name,
        reason,
        start: now(),
        end: now() + FAULT_MS,
      });
      await failOn(shop, address);
    },
    async failWhileCutOff(shop, address) {
      shop.wire.cut = true;
      await failOn(shop, address);
      await watch(pick([1, 5]) * HEARTBEAT);
      shop.wire.cut = false;
      await watch(8 * HEARTBEAT);
    },
    restart: (shop) => replace(shop, 'stopped'),
    kill: (shop) => replace(shop, 'killed'),
  };
  const everyday = ['fail', 'failEverywhere', 'recover', 'recoverEverywhere', 'act', 'act'];
  const rare = ['limit', 'inject', ...(admin ? ['failWhileCutOff', 'restart', 'kill'] : [])];

  for (let i = admin ? 1 + (seed % 3) : 1; i > 0; i--) await join();
  for (let step = 1; step <= STEPS; step++) {
    const move = !admin && step === 8 ? 'restart' : pick(random() < 0.7 ? everyday : rare);
    await moves[move](pick(shops), pick(STOCK), step);
    // Slow enough to be no flood.
    await watch(3500 + 3000 * random());
    for (const shop of shops) truth.look(shop);
    if (step % 5 > 0) continue;
    await advance(10);
    const shop = pick(shops);
    await checkRows(truth, shop, Boolean(admin));
    await checkCards(truth, shop);
    await checkEntries(truth, shop, skews);
  }
  expect(truth.parts.length + truth.actions.length).toBeGreaterThan(0);
}

const near = (a, b, slack = SLACK) => Object.is(a, b) || Math.abs(a - b) <= slack;
const namesIn = (text = '') => new Set(text.match(/shop-\d+/g));
const shopsOf = (parts) => new Set(parts.map(({ shop }) => shop));

function causeOf({ what, text }) {
  const action = /“((?:action|fault) \d+\.)”/.exec(text)?.[1];
  if (action) return action;
  if (/limited|paced/i.test(what)) return 'limit';
  return text.startsWith('A fault had been injected') ? 'fault' : 'failures';
}

function expectSpan(row, { start, end }, parts, story) {
  expect(near(row.start, start), `the start: ${story}`).toBe(true);
  const unheard = parts.some((part) => part.unheard) ? HEARTBEAT : 0;
  const trueEnd = end > now() ? Infinity : end;
  expect(near(row.end, trueEnd, SLACK + unheard), `the end: ${story}`).toBe(true);
}

async function checkRows(truth: Truth, shop, shared) {
  const rows = (await rowsOf(shop)).reverse().map((row) => ({
    ...row,
    start: Date.parse(row.at) - shop.skew,
    end: row.ongoingOn ? Infinity : Date.parse(row.until) - shop.skew,
  }));
  const unexplained = new Set(rows);
  function take(address, cause) {
    const found = rows.filter((row) => isOf(address)(row) && causeOf(row) === cause);
    for (const row of found) unexplained.delete(row);
    return found;
  }

  for (const action of [...truth.actions, ...truth.faults]) {
    const found = take(action, action.reason);
    const parts = truth.parts.filter(({ cause }) => cause === action.reason);
    const story = JSON.stringify({ found, action, parts });
    expect(found, story).toHaveLength(1);
    const end = action.action === 'trip' ? Math.max(...parts.map((one) => one.end)) : action.end;
    // Another instance hears of a fault's expiry with the next heartbeat.
    if (!action.action && end <= now() && end > now() - HEARTBEAT) continue;
    expectSpan(found[0], { ...action, end }, [action, ...parts], story);
    if (shared) expect([...namesIn(found[0].text)][0], story).toBe(action.shop);
  }

  for (const address of [...STOCK, SEARCH]) {
    for (const cause of ['failures', 'fault', 'limit']) {
      const [found, incidents] = [take(address, cause), truth.incidents(address, cause)];
      const story = JSON.stringify({ found, incidents });
      expect(found.length, story).toBe(incidents.length);
      for (const [index, { parts, ...span }] of incidents.entries()) {
        const row = found[index];
        expectSpan(row, span, parts, story);
        if (span.how === 'killed') expect(row.text, story).toContain('Nothing has been heard');
        if (!shared) continue;
        expect(new Set(row.ongoingOn), story).toEqual(shopsOf(parts.filter(goesOn)));
        if (!row.text.includes(' more')) expect(namesIn(row.text), story).toEqual(shopsOf(parts));
        const blamed = namesIn(/so it (?:opened|stayed open) on [^.]*/.exec(row.text)?.[0]);
        const failed = shopsOf(parts.filter((part) => part.failed));
        expect(
          [...blamed].filter((name) => !failed.has(name)),
          story,
        ).toEqual([]);
        expect(blamed.size > 0, story).toBe(failed.size > 0);
      }
    }
  }
  expect([...unexplained], 'rows of nothing that happened').toEqual([]);
}

/** A card gives the present cause of an opening on its own instance, and when that began. */
async function checkCards(truth: Truth, shop) {
  const { keys } = await shop.get('circuits/stock/keys');
  for (const card of [(await shop.get('circuits')).circuits[0], ...keys]) {
    const address = { circuit: 'stock', key: card.key };
    const overrides = truth.actions.filter(({ action }) => action.startsWith('force'));
    const ofWhole = overrides.filter(isOf(STOCK[0]));
    const override = ofWhole.find(goesOn) ?? overrides.filter(isOf(address)).find(goesOn);
    const part = truth.ongoing(shop).find(isOf(address));
    const story = JSON.stringify({ card, override, ofWhole, part });
    const since = Date.parse(card.openCause?.since) - shop.skew;
    if (override?.action === 'forceClosed') expect(card.state, story).toBe('closed');
    else if (override) {
      // An instance that started later cannot know when the whole circuit was last held closed.
      const freed = ofWhole.findLast(
        (one) => one.action === 'forceClosed' && one.end > shop.startedAt,
      );
      const start = Math.max(override.start, freed?.end ?? 0);
      expect([near(since, start), card.openCause.reason], story).toEqual([true, override.reason]);
    } else if (part) {
      expect(near(since, part.start), story).toBe(true);
      expect(Boolean(card.openCause.drill), story).toBe(part.cause === 'fault');
    }
  }
}

/** `history()` has an entry for each outage that an instance's own calls began, with its own id. */
async function checkEntries(truth: Truth, { registry }, skews) {
  const entries = await registry.history();
  const ids = new Set();
  for (const address of STOCK) {
    for (const { parts } of truth.incidents(address, 'failures')) {
      const first = parts.find(({ failed }) => failed);
      if (!first) continue;
      const story = JSON.stringify({ first, entries });
      const at = first.start + skews.get(first.shop);
      const opening = entries
        .filter(isOf(address))
        .filter(({ instance = first.shop }) => instance === first.shop)
        .find((entry) => entry.type === 'opened' && near(Date.parse(entry.at), at));
      expect(opening, `no opening: ${story}`).toBeDefined();
      expect(ids.has(opening.outage), `two outages with one id: ${story}`).toBe(false);
      if (opening.outage) ids.add(opening.outage);
    }
  }
}

const seeds = Array.from({ length: SEEDS }, (_, i) => i + 1);

describe('the history of one process', () => {
  test.each(seeds)('agrees with what happened, seed %i', (seed) => play(seed, undefined));
});

describeWith('redis-server', 'the history of a fleet', () => {
  test.each(seeds)('agrees with what happened, seed %i', async (seed) =>
    play(seed, (await redisServer()).admin),
  );
});
