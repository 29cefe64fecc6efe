import type { Permit, Transition } from '../breaker/state.js';
import type { HistoryEntry } from '../events/events.js';
import { summarize } from '../events/failure-summary.js';
import type { ManualAction, SharedPartition, StoreHost, StoreSession } from '../circuits/store.js';
import { Actions } from './actions.js';
import { Connection, type ConnectionListener, ignore, PATIENCE, within } from './connection.js';
import { Consensus } from './consensus.js';
import { Exchange, type ExchangeListener } from './exchange.js';
import { type News, newsSchema, Reader, type Reply } from './format.js';
import { Health } from './health.js';
import { Leases } from './leases.js';
import type { StoreSettings } from './settings.js';
import { SharedHistory } from './shared-history.js';
import { Usage } from './usage.js';
import { Verdicts } from './verdicts.js';

/** Three heartbeats, and a little for the last to arrive. */
const LIFETIME_IN_HEARTBEATS = 3.5;

/** One app's place in the fleet: it starts and stops the parts, and leads each to the others. */
export class Session implements StoreSession, ConnectionListener, ExchangeListener {
  readonly instance: string;
  private phase: 'new' | 'running' | 'stopping' | 'stopped' = 'new';
  private onJoined = ignore;
  private timer?: NodeJS.Timeout;
  private readonly health: Health;
  private readonly reader: Reader;
  private readonly connection: Connection;
  private readonly exchange: Exchange;
  private readonly verdicts: Verdicts;
  private readonly consensus: Consensus;
  private readonly leases: Leases;
  private readonly actions: Actions;
  private readonly sharedHistory: SharedHistory;
  private readonly usage: Usage;

  constructor(
    private readonly host: StoreHost,
    private readonly settings: StoreSettings,
  ) {
    const { instance, quorum, leaseWait } = settings;
    const reader = (this.reader = new Reader(host.log));
    const connection = (this.connection = new Connection(settings, this));
    const exchange = (this.exchange = new Exchange(connection, this));
    const verdicts = (this.verdicts = new Verdicts(reader, (address) =>
      this.actions.lastAt(address),
    ));
    this.instance = instance;
    this.health = new Health(host.bus, leaseWait);
    this.consensus = new Consensus(host, exchange, verdicts, quorum);
    this.leases = new Leases(host, exchange, verdicts, this.health, leaseWait);
    this.actions = new Actions(host, exchange, reader, instance);
    this.sharedHistory = new SharedHistory(connection, exchange, reader, instance);
    this.usage = new Usage(host, exchange);
  }

  get status(): 'up' | 'down' {
    return this.health.status;
  }

  async start(): Promise<void> {
    this.phase = 'running';
    const joined = new Promise<void>((resolve) => (this.onJoined = resolve));
    const listening = this.connection.open();
    this.timer = setInterval(() => this.tick(), this.settings.syncInterval).unref();
    void this.exchange.beat();
    const ready = within(PATIENCE, Promise.all([joined, listening]));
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
  }

  created(partition: SharedPartition): void {
    if (partition.key === undefined) this.actions.adopt(partition.name);
    const verdict = this.verdicts.of(partition);
    if (verdict && this.verdicts.holds(verdict)) this.consensus.follow(partition, verdict);
  }

  evicted(partition: SharedPartition): void {
    this.consensus.withdraw(partition);
  }

  changed(partition: SharedPartition, transition: Transition): void {
    this.consensus.changed(partition, transition);
  }

  lease(partition: SharedPartition, probe: Permit): Promise<boolean> | boolean {
    return this.leases.request(partition, probe);
  }

  probed(partition: SharedPartition, probe: Permit, succeeded: boolean): void {
    void this.leases.settle(partition, probe, succeeded);
  }

  acted(partition: SharedPartition, manual: ManualAction): void {
    this.actions.take(partition, manual);
  }

  synced(): Promise<boolean> {
    return within(PATIENCE, this.actions.synced()).catch(() => false);
  }

  append(entry: HistoryEntry): void {
    this.sharedHistory.append(entry);
  }

  history(): Promise<HistoryEntry[] | undefined> {
    return this.sharedHistory.read();
  }

  heard(message: string): void {
    const news = this.reader.read(newsSchema, message);
    if (news) this.exchange.heard(news);
  }

  revived(): void {
    if (this.phase === 'running') void this.exchange.beat();
  }

  deaf(error: unknown): void {
    const cause = JSON.stringify(summarize(error).message);
    this.host.log.warn(`The store cannot subscribe, so news waits for a heartbeat: ${cause}.`);
  }

  heartbeat(): object {
    const lifetime = this.settings.syncInterval * LIFETIME_IN_HEARTBEATS;
    return { lifetime, actions: this.actions.stored.size };
  }

  /** Actions go first, so that a reset is not mistaken for a recovery. */
  learn(news: News, askedAt: number): void {
    if (this.phase === 'stopped') return;
    const obeyed = this.actions.learn(news);
    const fresh = new Set(this.verdicts.learn(news, askedAt));
    for (const verdict of obeyed ? this.verdicts.values() : fresh) {
      const partition = this.host.circuits.get(verdict.name)?.view(verdict.key);
      if (!partition || (verdict.open && !this.verdicts.holds(verdict))) continue;
      // A reset that came late has closed what was opened after it.
      if (fresh.has(verdict) || (verdict.open && !partition.incident()))
        this.consensus.follow(partition, verdict);
    }
  }

  rejoined(): void {
    this.usage.restate();
    this.consensus.restate();
    this.sharedHistory.restate();
    this.onJoined();
  }

  answered({ size }: Reply, roundTripMs: number): void {
    this.consensus.counted(size);
    if (this.exchange.joined) this.health.answered(roundTripMs);
  }

  lost(error: unknown): void {
    this.health.failed(error);
  }

  private tick(): void {
    this.connection.keepListening();
    if (this.exchange.joined) this.consensus.age();
    this.usage.report();
    void this.exchange.beat();
  }

  private async leave(): Promise<void> {
    await this.connection.useOwn().catch(ignore);
    await this.exchange.beat();
    await this.exchange.ask({ op: 'leave' });
  }
}
