import type { ManualAction, SharedPartition, StoreHost } from '../circuits/store.js';
import { placeOf } from '../circuits/option-layers.js';
import { OnceAMinute } from '../events/once-a-minute.js';
import type { Exchange } from './exchange.js';
import type { Action, Address, Entries, Reader } from './format.js';
import { actionSchema, aim, idOf, MAX_ENTRIES } from './format.js';

const TICK = 0.001;
const NO_ROOM = -1;
const MAX_NAMED = 10;

type Entry = Action & Address & { readonly wait?: number };

const describe = ({ action, name, key }: Entry): string =>
  `${action} of ${placeOf(name)}${key === undefined ? '' : `, key ${JSON.stringify(key)}`}`;

/** Manual actions. Every instance remembers them all, and puts back any that Redis has lost. */
export class Actions {
  /** The latest override or reset of each circuit and key. */
  private readonly latest = new Map<string, Entry>();
  /** This instance's own, trips too, until Redis has them. With the local time of each. */
  private readonly unshared = new Map<Entry, number>();
  /** The time of each action in Redis. Their number shows when some have been deleted. */
  readonly stored = new Map<string, number>();
  private readonly warnings = new OnceAMinute();
  private firstAnswerAt?: number;

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly reader: Reader,
    private readonly instance: string,
  ) {}

  take(partition: SharedPartition, { action, reason, actor }: ManualAction): void {
    const { name, key } = partition;
    const { clock, session } = this.exchange;
    const id = idOf(partition);
    const at = Math.max(clock.now(), (this.latest.get(id)?.at ?? 0) + TICK);
    const wait = action === 'trip' ? partition.snapshot().retryAfterMs : undefined;
    const { instance } = this;
    const entry = { at, action, reason, actor, instance, session, name, key, wait };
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

  readingStarted(): void {
    this.stored.clear();
  }

  /** Returns whether it has obeyed any. */
  learn({ actions }: Entries): boolean {
    const firstAnswerAt = this.firstAnswer();
    const theirs = this.reader.entries(actionSchema, actions);
    for (const [id, text] of Object.entries(actions)) {
      if (text) this.stored.set(id, Math.max(theirs.get(id)?.at ?? 0, this.stored.get(id) ?? 0));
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
      if (entry.action === 'reset' && !lifts && entry.at <= firstAnswerAt) continue;
      this.obey(entry);
      obeyed = true;
    }
    return obeyed;
  }

  /** Gives a circuit that is created late the overrides that came before it. */
  adopt(name: string): void {
    for (const entry of this.latest.values()) {
      if (entry.name === name && entry.action !== 'reset') this.obey(entry);
    }
  }

  restate(): void {
    this.firstAnswer();
    for (const entry of this.unshared.keys()) void this.share(entry);
  }

  /** Puts back what a reading of the whole state did not find. */
  restore(): void {
    for (const [id, ours] of this.latest) {
      if ((this.stored.get(id) ?? 0) >= ours.at || this.unshared.has(ours)) continue;
      // A store that has filled up drops its oldest resets on purpose.
      const dropped = this.stored.size > MAX_ENTRIES / 2 && !this.stored.has(id);
      if (dropped && ours.action === 'reset') this.latest.delete(id);
      else void this.share(ours);
    }
  }

  /** At shutdown. */
  reportUnshared(): void {
    if (this.unshared.size === 0) return;
    const lost = [...this.unshared.keys()].slice(-MAX_NAMED).map(describe).join('; ');
    const more = this.unshared.size - MAX_NAMED;
    this.host.log.warn(
      `Shutting down, and these actions may not have reached the fleet: ${lost}` +
        (more > 0 ? `; and ${more} before them.` : '.'),
    );
  }

  /** Returns its time. Actions from before it were stamped by the wall clock, and are restamped. */
  private firstAnswer(): number {
    if (this.firstAnswerAt !== undefined) return this.firstAnswerAt;
    const { clock } = this.exchange;
    for (const [entry, madeAt] of this.unshared) entry.at = clock.fromLocal(madeAt);
    return (this.firstAnswerAt = clock.now());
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

  private obey({ name, key, action, reason, actor, instance, at }: Entry): void {
    const manual = { action, reason, actor, instance, at: this.exchange.clock.toWall(at) };
    this.host.circuits.get(name)?.obey(key, manual);
  }

  private async share(entry: Entry): Promise<void> {
    const { at, action, reason, actor, instance, session, wait } = entry;
    const text = JSON.stringify({ at, action, reason, actor, instance, session });
    const op = action === 'trip' ? 'trip' : 'act';
    const result = await this.exchange.ask({ op, ...aim(entry), text, wait });
    if (result === 0) this.unshared.delete(entry);
    else if (result === NO_ROOM && this.warnings.allows()) {
      this.host.log.warn(
        `The store is full, so this holds on this instance only: ${describe(entry)}.`,
      );
    }
  }
}
