import type { StoreHost } from '../circuits/store.js';
import type { HistoryEntry } from '../events/events.js';
import { type HistoryStore, MAX_HISTORY } from '../events/history.js';
import type { HistoryRecords, Period, StampedEntry } from '../events/incidents/period.js';
import { MINUTE } from '../events/once-a-minute.js';
import type { Connection } from './connection.js';
import type { RequestLoop } from './request-loop.js';
import type { Reader } from './reader.js';
import { envelopeOf, mirrorOf, shifted } from './history-format.js';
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
  /** The periods whose opening is in the stream. */
  private readonly mirrored = new WeakSet<Period>();
  private actionsKeptAt = -Infinity;
  private keepingActions = false;
  /** Whether Redis has stored one of the `shared` periods since they were last sent afresh. */
  private anyStored = false;

  constructor(
    private readonly host: StoreHost,
    private readonly connection: Connection,
    private readonly requests: RequestLoop,
    private readonly reader: Reader,
    private readonly instance: string,
  ) {
    // The action may come from an earlier release, which writes it only to the stream.
    host.bus.on('action', ({ instance }) => instance !== undefined && this.keepActions());
  }

  append(item: StampedEntry): void {
    makeRoom(this.unsentEntries, ({ entry }) => entry.type !== 'action');
    this.unsentEntries.add(item);
    void this.sendEntry(item);
  }

  changed(period: Period): void {
    if (period.end === undefined) return this.share(period);
    // A whole fleet obeys one action, and the instance that took it records that.
    const follows =
      period.opening?.trigger === 'fleet' || (period.kind === 'open' && !period.opening);
    if (this.heldBack.delete(period) && follows) return;
    // A shared one must be sent, or Redis would show it as ongoing for as long as we run.
    makeRoom(this.unsentEnds, (other) => !this.shared.has(other), false);
    this.unsentEnds.add(period);
    void this.sendPeriod(period);
  }

  onHeartbeat(): void {
    this.host.history.review();
    for (const period of this.heldBack) if (this.hasRoom()) this.share(period);
    if (performance.now() >= this.actionsKeptAt + MINUTE) this.keepActions();
    else if (this.shared.size > 0) void this.send({});
  }

  /** Redis may have none of what was sent before. */
  resend(): void {
    this.anyStored = false;
    for (const item of this.unsentEntries) void this.sendEntry(item);
    for (const period of new Set([...this.unsentEnds, ...this.shared]))
      void this.sendPeriod(period);
    this.keepActions();
  }

  async read(): Promise<HistoryRecords | undefined> {
    if (!this.requests.joined) return undefined;
    const { clock } = this.requests;
    const askedAt = clock.now();
    // Taken first, since one that is stored meanwhile could be in neither place.
    const [ownPeriods, ownEntries] = [
      [...this.unsentEnds, ...this.host.history.ongoing],
      [...this.unsentEntries],
    ];
    const stored = await this.connection.readHistory().catch(() => undefined);
    if (!stored) return undefined;

    const toLocal = -clock.fromLocal(0);
    const { periods, entries } = recordsOf(stored, this.reader, askedAt);
    const allEntries = [
      ...ownEntries.map(({ id, stamp, entry }) => ({ ...this.named(id, entry), stamp })),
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

  /** Has Redis copy the stream's actions, which an earlier release would trim away in time. */
  private keepActions(): void {
    if (this.keepingActions) return;
    this.keepingActions = true;
    queueMicrotask(() => {
      this.keepingActions = false;
      this.actionsKeptAt = performance.now();
      void this.send({ keepActions: true });
    });
  }

  private async sendEntry(item: StampedEntry): Promise<void> {
    const entry = this.streamItem(item, 'entry');
    if (await this.send({ entry })) this.unsentEntries.delete(item);
  }

  private async sendPeriod(period: Period): Promise<void> {
    if (!this.requests.joined) return;
    const ended = period.end !== undefined;
    const parts = mirrorOf(period).filter(
      ({ part }) => part !== 'opened' || !this.mirrored.has(period),
    );
    if (period.opening) this.mirrored.add(period);
    const mirror = parts.map(({ part, time, entry }) =>
      this.streamItem({ id: `${period.id}:${part}`, stamp: time, entry }, 'period'),
    );
    const stored = shifted(this.namedPeriod(period), this.requests.clock.fromLocal(0));
    if (!(await this.send({ period: envelopeOf(stored), mirror }))) {
      this.mirrored.delete(period);
    } else if (ended) {
      this.unsentEnds.delete(period);
      this.shared.delete(period);
    } else {
      this.anyStored = true;
    }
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

  private streamItem({ id, stamp, entry }: StampedEntry, source: 'entry' | 'period'): string {
    const onRedisClock = this.requests.clock.fromLocal(stamp);
    return JSON.stringify({ ...this.named(id, entry), stamp: onRedisClock, source });
  }

  private named(id: string, entry: HistoryEntry): Omit<StampedEntry, 'stamp'> {
    return { id: `${this.requests.session}:${id}`, entry: { ...entry, instance: this.instance } };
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
