import type { History, HistoryStore } from '../history/history.js';
import {
  type HistoryRecords,
  isSummary,
  type Period,
  type StampedEntry,
} from '../history/period.js';
import type { Connection } from './connection.js';
import { envelopeOf, itemOf } from './history-format.js';
import { latestVersions, recordsOf } from './history-reading.js';
import type { Reader } from './reader.js';
import type { RequestLoop } from './request-loop.js';

/** Divided among the instances, so that Redis has little to do when they all come back at once. */
const ONGOING_PER_FLEET = 4000;

/**
 * The fleet's history. Each instance stores its own periods when they begin and end, and while it
 * has any, tells Redis with each heartbeat that it is alive. While Redis is away, records wait for
 * as long as the instance's own history keeps them.
 */
export class SharedHistory implements HistoryStore {
  private readonly unsent = new WeakSet<StampedEntry | Period>();
  /** The periods that Redis shows as ongoing, or will when it is back. */
  private readonly shared = new Set<Period>();

  constructor(
    private readonly local: History,
    private readonly connection: Connection,
    private readonly requests: RequestLoop,
    private readonly reader: Reader,
    readonly instance: string,
    readonly session: string,
  ) {}

  async append(item: StampedEntry): Promise<void> {
    this.unsent.add(item);
    if (await this.send(itemOf(item, this.requests.clock))) this.unsent.delete(item);
  }

  changed(period: Period): void {
    this.unsent.add(period);
    // A summary may change with every call, so it waits for the heartbeat.
    if (period.end !== undefined || !isSummary(period)) void this.sendPeriod(period);
  }

  onHeartbeat(): void {
    this.local.review();
    const due = [...this.local.ongoing].filter((period) => this.unsent.has(period));
    for (const period of due) void this.sendPeriod(period);
    if (this.shared.size > 0) void this.send({});
  }

  /** Redis may have none of what was sent before. */
  resend(): void {
    const { periods, entries } = this.ownRecords();
    for (const item of entries) void this.append(item);
    for (const period of periods) void this.sendPeriod(period);
  }

  async read(): Promise<HistoryRecords | undefined> {
    const { clock, joined } = this.requests;
    // Taken first, since one that is stored meanwhile could be in neither place.
    const own = this.ownRecords();
    const stored = joined && (await this.connection.readHistory().catch(() => undefined));
    if (!stored) return undefined;
    const { periods, entries } = recordsOf(stored, this.reader, clock);
    return {
      periods: latestVersions([...periods, ...own.periods, ...this.local.ongoing]),
      entries: [...new Map([...own.entries, ...entries].map((item) => [item.id, item])).values()],
    };
  }

  /** Those that Redis has yet to hear of, or to hear the end of. */
  private ownRecords(): HistoryRecords {
    const { ended, actions } = this.local;
    return {
      periods: [...new Set([...ended.filter((period) => this.unsent.has(period)), ...this.shared])],
      entries: actions.filter((item) => this.unsent.has(item)),
    };
  }

  /** An ongoing period beyond this instance's share is shown only here, until there is room. */
  private async sendPeriod(period: Period): Promise<void> {
    const { shared, unsent, requests } = this;
    const hasEnded = period.end !== undefined;
    if (!hasEnded) {
      if (!shared.has(period) && shared.size >= ONGOING_PER_FLEET / requests.size) return;
      shared.add(period);
      unsent.delete(period);
    }
    const isStored =
      requests.joined && (await this.send({ period: envelopeOf(period, requests.clock) }));
    if (isStored && hasEnded) for (const set of [unsent, shared]) set.delete(period);
  }

  /** Returns whether Redis has run it. */
  private async send(record: object): Promise<boolean> {
    const { lifetime } = this.requests;
    const forgotten = await this.requests.send({ op: 'history', lifetime, ...record });
    if (forgotten) for (const period of this.shared) void this.sendPeriod(period);
    return forgotten !== undefined;
  }
}
