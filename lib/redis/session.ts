import { randomUUID } from 'node:crypto';
import type { BreakerPermit, Transition } from '../breaker/state.js';
import type { HistoryEntry } from '../events/events.js';
import { summarize } from '../events/failure-summary.js';
import type { ManualAction, SharedPartition, StoreHost, StoreSession } from '../circuits/store.js';
import type { Outcome } from '../options/options.js';
import { Actions } from './actions.js';
import { Connection, type ConnectionListener, ignore, PATIENCE, within } from './connection.js';
import { Consensus } from './consensus.js';
import { Exchange, type ExchangeListener } from './exchange.js';
import { type Entries, MAX_ENTRIES, newsSchema, Reader } from './format.js';
import { Health } from './health.js';
import type { StoreSettings } from './settings.js';
import { SharedHistory } from './shared-history.js';
import { Turns } from './turns.js';
import { Usage } from './usage.js';
import { Verdicts } from './verdicts.js';
import { Votes } from './votes.js';

/** Three heartbeats, and a little for the last to arrive. */
const LIFETIME_IN_HEARTBEATS = 3.5;

/** One app's place in the fleet: it starts and stops the parts, and leads each to the others. */
export class Session implements StoreSession, ConnectionListener, ExchangeListener {
  readonly instance: string;
  private phase: 'new' | 'running' | 'stopping' | 'stopped' = 'new';
  private onRead = ignore;
  private timer?: NodeJS.Timeout;
  private readonly health: Health;
  private readonly reader: Reader;
  private readonly connection: Connection;
  private readonly exchange: Exchange;
  private readonly verdicts: Verdicts;
  private readonly consensus: Consensus;
  private readonly votes: Votes;
  private readonly turns: Turns;
  private readonly actions: Actions;
  private readonly sharedHistory: SharedHistory;
  private readonly usage: Usage;

  constructor(
    private readonly host: StoreHost,
    private readonly settings: StoreSettings,
  ) {
    const { instance, quorum, leaseWait } = settings;
    const session = randomUUID();
    const lifetime = settings.syncInterval * LIFETIME_IN_HEARTBEATS;
    const reader = (this.reader = new Reader(host.log));
    const connection = (this.connection = new Connection(settings, session, this));
    const exchange = (this.exchange = new Exchange(connection, session, lifetime, this));
    const verdicts = (this.verdicts = new Verdicts(reader, (address) =>
      this.actions.lastAt(address),
    ));
    this.instance = instance;
    this.health = new Health(host.bus, leaseWait);
    this.votes = new Votes(host, exchange, verdicts, settings);
    this.consensus = new Consensus(host, exchange, verdicts, this.votes, quorum);
    this.turns = new Turns(host, exchange, verdicts, this.health, leaseWait);
    this.actions = new Actions(host, exchange, reader, instance);
    this.sharedHistory = new SharedHistory(connection, exchange, reader, instance);
    this.usage = new Usage(host, exchange);
  }

  get status(): 'up' | 'down' {
    return this.health.status;
  }

  async start(): Promise<void> {
    this.phase = 'running';
    const read = new Promise<void>((resolve) => (this.onRead = resolve));
    const listening = this.connection.open();
    this.timer = setInterval(() => this.tick(), this.settings.syncInterval).unref();
    void this.exchange.beat();
    const ready = within(PATIENCE, Promise.all([read, listening]));
    const failure = await ready.then(ignore, (error: unknown) => error);
    if (this.phase === 'running') this.health.startTelling(failure);
  }

  async stop(): Promise<void> {
    if (this.phase !== 'running') return;
    this.phase = 'stopping';
    this.health.stopTelling();
    clearInterval(this.timer);
    await within(PATIENCE, this.leave()).catch(ignore);
    this.phase = 'stopped';
    this.exchange.joined = false;
    this.connection.close();
    this.actions.outbox.reportLost();
  }

  created(partition: SharedPartition): void {
    if (partition.key === undefined) this.actions.adopt(partition.name);
    const verdict = this.verdicts.of(partition);
    if (verdict && this.verdicts.holds(verdict)) this.consensus.follow(partition, verdict);
  }

  evicted(partition: SharedPartition): void {
    this.consensus.forget(partition);
    this.turns.forget(partition);
  }

  changed(partition: SharedPartition, transition: Transition): void {
    this.turns.changed(partition, transition);
    this.consensus.changed(partition, transition);
  }

  lease(partition: SharedPartition, probe: BreakerPermit): Promise<boolean> | boolean {
    return this.turns.request(partition, probe);
  }

  probed(partition: SharedPartition, probe: BreakerPermit, outcome: Outcome): void {
    this.turns.probed(partition, probe, outcome);
  }

  openedAt(partition: SharedPartition): number | undefined {
    const verdict = this.verdicts.followedBy(partition);
    if (!verdict) return undefined;
    return (verdict.shownStart ??= this.exchange.clock.toWall(verdict.openedAt ?? verdict.since));
  }

  openedBy(partition: SharedPartition): Promise<string[] | undefined> {
    return this.votes.voters(partition);
  }

  acted(partition: SharedPartition, manual: ManualAction): void {
    this.actions.take(partition, manual);
  }

  synced(): Promise<boolean> {
    return within(PATIENCE, this.actions.outbox.synced()).catch(() => false);
  }

  append(entry: HistoryEntry): void {
    this.sharedHistory.append(entry);
  }

  history(): Promise<HistoryEntry[] | undefined> {
    return this.sharedHistory.read();
  }

  heard(message: string): void {
    const news = this.reader.read(newsSchema, message);
    if (!news) return;
    this.exchange.heard(news);
    for (const { name, key } of news.succeeded ?? []) {
      const partition = this.host.circuits.get(name)?.view(key);
      if (partition) this.turns.anotherSucceeded(partition);
    }
  }

  revived(): void {
    if (this.phase === 'running') this.exchange.refetch();
  }

  deaf(error: unknown): void {
    const cause = JSON.stringify(summarize(error).message);
    this.host.log.warn(`The store cannot subscribe, so news waits for a heartbeat: ${cause}.`);
  }

  storedActions(): number {
    return this.actions.stored.size;
  }

  readingStarted(): void {
    this.actions.readingStarted();
    this.verdicts.readingStarted();
  }

  /** Actions go first, so that a reset is not mistaken for a recovery. */
  learn(entries: Entries, version: number, askedAt?: number): void {
    if (this.phase === 'stopped') return;
    const obeyed = this.actions.learn(entries);
    for (const verdict of this.verdicts.learn(entries, version, askedAt)) {
      this.consensus.learn(verdict);
    }
    // A reset that came late has closed what was opened after it.
    if (obeyed) this.consensus.realign();
  }

  readingEnded(): void {
    if (this.phase === 'stopped') return;
    this.verdicts.readingEnded();
    this.actions.restore();
    this.consensus.restate();
    this.votes.recast(MAX_ENTRIES);
    this.onRead();
  }

  rejoined(): void {
    this.usage.restate();
    this.actions.restate();
    this.sharedHistory.restate();
  }

  answered(roundTripMs: number): void {
    this.votes.counted();
    this.health.answered(roundTripMs);
  }

  lost(error: unknown): void {
    this.health.failed(error);
  }

  private tick(): void {
    this.connection.keepConnected();
    if (this.exchange.joined) this.votes.heartbeat();
    this.usage.report();
    void this.exchange.beat();
  }

  private async leave(): Promise<void> {
    await this.connection.useOwn().catch(ignore);
    await this.exchange.leave();
  }
}
