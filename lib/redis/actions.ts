import type { ManualAction, SharedPartition, StoreHost } from '../circuits/store.js';
import type { Exchange } from './exchange.js';
import type { Action, Address, News, Reader } from './format.js';
import { actionSchema, aim, idOf, MAX_ENTRIES } from './format.js';

const TICK = 0.001;
const NO_ROOM = -1;

type Entry = Action & Address & { readonly wait?: number };

/** Manual actions. Every instance remembers them all, and puts back any that Redis has lost. */
export class Actions {
  /** The latest override or reset of each circuit and key. */
  private readonly latest = new Map<string, Entry>();
  /** This instance's own, trips too, until Redis has them. With the local time of each. */
  private readonly unshared = new Map<Entry, number>();
  /** The ids in Redis, whose number shows when some have been deleted. */
  stored = new Set<string>();
  private firstJoinedAt?: number;

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly reader: Reader,
    private readonly instance: string,
  ) {}

  take(partition: SharedPartition, { action, reason }: ManualAction): void {
    const { name, key } = partition;
    const { clock, session } = this.exchange;
    const id = idOf(partition);
    const at = Math.max(clock.now(), (this.latest.get(id)?.at ?? 0) + TICK);
    const wait = action === 'trip' ? partition.snapshot().retryAfterMs : undefined;
    const entry = { at, action, reason, instance: this.instance, session, name, key, wait };
    if (action !== 'trip') this.remember(id, entry);
    if (this.unshared.size >= MAX_ENTRIES) this.unshared.delete(this.unshared.keys().next().value!);
    this.unshared.set(entry, performance.now());
    void this.share(entry);
  }

  async synced(): Promise<boolean> {
    const awaited = [...this.unshared.keys()];
    const done = (): boolean => !awaited.some((entry) => this.unshared.has(entry));
    // The first request may only find that the store was flushed.
    for (let round = 0; round < 2 && !done(); round++) await this.exchange.ask({ op: 'ping' });
    return done();
  }

  /** When the last override or reset was that covers this circuit or key. */
  lastAt({ name, key }: Address): number {
    return Math.max(...[{ name }, { name, key }].map((one) => this.latest.get(idOf(one))?.at ?? 0));
  }

  /** Returns whether it has obeyed any. */
  learn({ actions, previous }: News): boolean {
    this.firstJoinedAt ??= this.restamp();
    const theirs = this.reader.entries(actionSchema, actions);
    if (previous === undefined) this.stored = new Set();
    for (const [id, text] of Object.entries(actions)) {
      if (text) this.stored.add(id);
      else this.forgetReset(id);
    }

    let obeyed = false;
    for (const [id, entry] of [...theirs].sort(([, a], [, b]) => a.at - b.at)) {
      const ours = this.latest.get(id);
      // Of two at the same moment, the one that Redis kept wins.
      const loses =
        ours && (entry.at < ours.at || (entry.at === ours.at && entry.session === ours.session));
      if (loses || entry.action === 'trip') continue;
      this.remember(id, entry);
      // A reset from before our time has done its work, unless there is an override to lift.
      const lifts = ours !== undefined && ours.action !== 'reset';
      if (entry.action === 'reset' && !lifts && entry.at <= this.firstJoinedAt) continue;
      this.obey(entry);
      obeyed = true;
    }
    if (previous === undefined) this.restore(theirs);
    return obeyed;
  }

  /** Gives a circuit that is created late the overrides that came before it. */
  adopt(name: string): void {
    for (const entry of this.latest.values()) {
      if (entry.name === name && entry.action !== 'reset') this.obey(entry);
    }
  }

  /** Actions from before Redis first answered were stamped by the wall clock. Returns the time. */
  private restamp(): number {
    const { clock } = this.exchange;
    for (const [entry, madeAt] of this.unshared) entry.at = clock.fromLocal(madeAt);
    return clock.now();
  }

  private restore(theirs: Map<string, Entry>): void {
    const owed = new Set(this.unshared.keys());
    for (const [id, ours] of this.latest) {
      if ((theirs.get(id)?.at ?? -Infinity) >= ours.at) continue;
      // A store that has filled up drops its oldest resets on purpose.
      const dropped = this.stored.size > MAX_ENTRIES / 2 && !theirs.has(id) && !owed.has(ours);
      if (dropped && ours.action === 'reset') this.latest.delete(id);
      else owed.add(ours);
    }
    for (const entry of owed) void this.share(entry);
  }

  private forgetReset(id: string): void {
    this.stored.delete(id);
    if (this.latest.get(id)?.action === 'reset') this.latest.delete(id);
  }

  private remember(id: string, entry: Entry): void {
    this.latest.set(id, entry);
    if (this.latest.size <= 2 * MAX_ENTRIES) return;
    const oldestReset = [...this.latest].find(([, { action }]) => action === 'reset');
    if (oldestReset) this.latest.delete(oldestReset[0]);
  }

  private obey({ name, key, action, reason, instance }: Entry): void {
    this.host.circuits.get(name)?.obey(key, { action, reason, instance });
  }

  private async share(entry: Entry): Promise<void> {
    const { at, action, reason, instance, session, wait } = entry;
    const text = JSON.stringify({ at, action, reason, instance, session });
    const op = action === 'trip' ? 'trip' : 'act';
    const result = await this.exchange.ask({ op, ...aim(entry), text, wait });
    if (result !== undefined && result !== NO_ROOM) this.unshared.delete(entry);
  }
}
