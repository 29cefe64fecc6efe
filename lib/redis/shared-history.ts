import type { StoreHost } from '../circuits/store.js';
import { type HistoryStore, MAX_HISTORY } from '../events/history.js';
import {
  type HistoryRecords,
  isOrdered,
  type Period,
  type StampedEntry,
} from '../events/incidents/period.js';
import { OnceAMinute } from '../events/once-a-minute.js';
import type { Connection } from './connection.js';
import type { RequestLoop } from './request-loop.js';
import type { Reader } from './reader.js';
import { envelopeOf, shifted } from './history-format.js';
import { latestVersions, recordsOf } from './history-reading.js';

/** Divided among the instances, so that Redis has little to do when they all come back at once. */
const ONGOING_PER_FLEET = 4000;

/**
 * The fleet's history. Each instance stores its own periods when they begin and end, and while it
 * has any, tells Redis with each heartbeat that it is alive. Records wait here while Redis is away.
 */
export class SharedHistory implements HistoryStore {
  private readonly unsentEntries = new Set<StampedEntry>();
  private readonly unsentEnds = new Set<Period>();
  /** The ongoing periods that Redis has been told of, or will be when it is back. */
  private readonly shared = new Set<Period>();
  /** The ongoing periods beyond this instance's share. Only it shows them until there is room. */
  private readonly heldBack = new Set<Period>();
  private readonly upkeep = new OnceAMinute();
  /** Whether Redis has stored one of the `shared` periods since they were last sent afresh. */
  private anyStored = false;

  constructor(
    private readonly host: StoreHost,
    private readonly connection: Connection,
    private readonly requests: RequestLoop,
    private readonly reader: Reader,
    private readonly instance: string,
  ) {}

  append(item: StampedEntry): void {
    makeRoom(this.unsentEntries, ({ entry }) => entry.type !== 'action');
    this.unsentEntries.add(item);
    void this.sendEntry(item);
  }

  changed(period: Period): void {
    if (period.end === undefined) return this.share(period);
    // A whole fleet obeys one action, and the action is on record.
    if (this.heldBack.delete(period) && isOrdered(period)) return;
    // A shared one must be sent, or Redis would show it as ongoing for as long as we run.
    makeRoom(this.unsentEnds, (other) => !this.shared.has(other), false);
    this.unsentEnds.add(period);
    void this.sendPeriod(period);
  }

  onHeartbeat(): void {
    this.host.history.recorder.review();
    for (const period of this.heldBack) if (this.hasRoom()) this.share(period);
    // With nothing to say, it still has Redis end the periods of instances that have died.
    if (this.shared.size > 0 || this.upkeep.allows()) void this.send({});
  }

  /** Redis may have none of what was sent before. */
  resend(): void {
    this.anyStored = false;
    for (const item of this.unsentEntries) void this.sendEntry(item);
    for (const period of new Set([...this.unsentEnds, ...this.shared]))
      void this.sendPeriod(period);
  }

  async read(): Promise<HistoryRecords | undefined> {
    if (!this.requests.joined) return undefined;
    const { clock } = this.requests;
    const askedAt = clock.now();
    // Taken first, since one that is stored meanwhile could be in neither place.
    const [ownPeriods, ownEntries] = [
      [...this.unsentEnds, ...this.host.history.recorder.ongoing],
      [...this.unsentEntries],
    ];
    const stored = await this.connection.readHistory().catch(() => undefined);
    if (!stored) return undefined;

    const toLocal = -clock.fromLocal(0);
    const { periods, entries } = recordsOf(stored, this.reader, askedAt);
    const allEntries = [
      ...ownEntries.map((item) => this.namedEntry(item)),
      ...entries.map((item) => ({ ...item, stamp: item.stamp + toLocal })),
    ];
    return {
      periods: latestVersions([
        ...periods.map((period) => shifted(period, toLocal)),
        ...ownPeriods.map((period) => this.namedPeriod(period)),
      ]),
      entries: [...new Map(allEntries.map((item) => [item.id, item])).values()],
    };
  }

  private hasRoom(): boolean {
    return this.shared.size < ONGOING_PER_FLEET / Math.max(1, this.requests.size);
  }

  private share(period: Period): void {
    if (!this.shared.has(period) && !this.hasRoom()) return void this.heldBack.add(period);
    this.heldBack.delete(period);
    this.shared.add(period);
    void this.sendPeriod(period);
  }

  private async sendEntry(item: StampedEntry): Promise<void> {
    const stamp = this.requests.clock.fromLocal(item.stamp);
    const text = JSON.stringify({ ...this.namedEntry(item), stamp, source: 'entry' });
    const record = item.entry.type === 'action' ? { action: text } : { decision: text };
    if (await this.send(record)) this.unsentEntries.delete(item);
  }

  private async sendPeriod(period: Period): Promise<void> {
    if (!this.requests.joined) return;
    const stored = shifted(this.namedPeriod(period), this.requests.clock.fromLocal(0));
    if (!(await this.send({ period: envelopeOf(stored) }))) return;
    this.anyStored ||= stored.end === undefined;
    if (stored.end === undefined) return;
    this.unsentEnds.delete(period);
    this.shared.delete(period);
  }

  /** Returns whether Redis has run it. */
  private async send(records: object): Promise<boolean> {
    const { requests } = this;
    const forgotten = await requests.send({
      op: 'history',
      lifetime: requests.lifetime,
      ...records,
    });
    if (forgotten && this.anyStored) this.resend();
    return forgotten !== undefined;
  }

  private namedEntry({ id, stamp, entry }: StampedEntry): StampedEntry {
    const { instance } = this;
    return { id: `${this.requests.session}:${id}`, stamp, entry: { ...entry, instance } };
  }

  private namedPeriod(period: Period): Period {
    return { ...period, id: `${this.requests.session}:${period.id}`, instance: this.instance };
  }
}

/** Once `waiting` is full, drops its oldest that is dispensable, or else its oldest of all. */
function makeRoom<T>(waiting: Set<T>, dispensable: (one: T) => boolean, orOldest = true): void {
  if (waiting.size < MAX_HISTORY) return;
  const all = [...waiting];
  const dropped = all.find(dispensable) ?? (orOldest ? all[0] : undefined);
  if (dropped) waiting.delete(dropped);
}
