import { randomUUID } from 'node:crypto';
import type { Partition } from '../circuits/partition.js';
import type { ManualAction } from '../circuits/manual-control.js';
import type { StoreHost, StoreSession } from '../circuits/store.js';
import { summarize } from '../events/failure-summary.js';
import { iso, present } from '../events/reports.js';
import { Actions } from './actions.js';
import {
  Connection,
  type ConnectionListener,
  ignore,
  REDIS_TIMEOUT_MS,
  withTimeout,
} from './connection.js';
import { Decisions } from './decisions.js';
import { type Entries, RECENT_MS, type Reply, updateSchema } from './format.js';
import { type Fleet, Participant } from './participant.js';
import { Quotas } from './quotas.js';
import { Reader } from './reader.js';
import { type RequestListener, RequestLoop } from './request-loop.js';
import type { StoreSettings } from './settings.js';
import { SharedHistory } from './shared-history.js';
import { Usage } from './usage.js';
import { Votes } from './votes.js';

/** Three heartbeats, and a little for the last to arrive. */
const LIFETIME_IN_HEARTBEATS = 3.5;

/** One app's membership of the fleet. It starts and stops the store's parts, and routes their events. */
export class Session implements StoreSession, ConnectionListener, RequestListener {
  readonly instance: string;
  readonly history: SharedHistory;
  readonly quotas: Quotas;
  status: 'up' | 'down' = 'down';
  /** Why it was last down. */
  private failure: unknown;
  private phase: 'new' | 'starting' | 'running' | 'stopping' | 'stopped' = 'new';
  private onFirstScan = ignore;
  private timer?: NodeJS.Timeout;
  private writesRefused = false;
  private readonly participants = new Map<string, Participant>();
  private readonly reader: Reader;
  private readonly connection: Connection;
  private readonly requests: RequestLoop;
  private readonly decisions: Decisions;
  private readonly votes: Votes;
  private readonly actions: Actions;
  private readonly usage: Usage;
  private readonly fleet: Fleet;

  constructor(
    private readonly host: StoreHost,
    private readonly settings: StoreSettings,
  ) {
    const { instance, quorum } = settings;
    const session = randomUUID();
    const lifetime = settings.syncInterval * LIFETIME_IN_HEARTBEATS;
    this.instance = instance;
    this.reader = new Reader(host.bus);
    this.connection = new Connection(settings, session, this);
    this.requests = new RequestLoop(this.connection, session, lifetime, this);

    const { reader, connection, requests } = this;
    this.actions = new Actions(host, requests, reader, instance);
    this.decisions = new Decisions(reader, requests.clock, (address) =>
      this.actions.lastAt(address),
    );
    this.votes = new Votes(host, requests, this.decisions, settings);
    this.history = new SharedHistory(host.history, connection, requests, reader, instance, session);
    this.usage = new Usage(host, requests);
    this.quotas = new Quotas(connection, requests, settings.prefix, host.bus);

    const { decisions, votes, participants } = this;
    const startedAt = performance.now();
    this.fleet = { host, requests, decisions, votes, participants, quorum, startedAt };
  }

  async start(): Promise<void> {
    this.phase = 'starting';
    const scanned = new Promise<void>((resolve) => (this.onFirstScan = resolve));
    const subscribed = this.connection.open();
    this.timer = setInterval(() => this.heartbeat(), this.settings.syncInterval).unref();
    this.requests.heartbeat();
    const ready = withTimeout(REDIS_TIMEOUT_MS, Promise.all([scanned, subscribed]));
    const failure = await ready.then(ignore, (error: unknown) => error);
    if (!this.active) return;
    this.phase = 'running';
    this.failure ??= failure;
    if (this.status === 'down') this.reportStatus();
  }

  async stop(): Promise<void> {
    if (!this.active) return;
    this.phase = 'stopping';
    clearInterval(this.timer);
    await withTimeout(REDIS_TIMEOUT_MS, this.leave()).catch(ignore);
    this.phase = 'stopped';
    this.requests.leftAt ??= performance.now();
    this.quotas.close();
    this.connection.close();
    this.actions.outbox.reportLost();
  }

  created(partition: Partition): Participant {
    if (partition.key === undefined) this.actions.adopt(partition.name);
    const participant = new Participant(partition, this.fleet);
    this.participants.set(participant.id, participant);
    participant.applyOutage();
    return participant;
  }

  openedBy(partition: Partition): Promise<string[] | undefined> {
    return this.votes.voters(partition);
  }

  acted(partition: Partition, manual: ManualAction): void {
    this.actions.share(partition, manual);
  }

  synced(): Promise<boolean> {
    return withTimeout(REDIS_TIMEOUT_MS, this.actions.outbox.synced()).catch(() => false);
  }

  onMessage(message: string): void {
    const update = this.reader.read(updateSchema, message);
    if (!update) return;
    this.requests.onUpdate(update);
    for (const { id, session, wait } of update.probing ?? []) {
      const outage = this.decisions.outage(id);
      if (!outage) continue;
      const confirmedUntil = performance.now() + wait + RECENT_MS;
      outage.local.confirmedUntil = Math.max(outage.local.confirmedUntil, confirmedUntil);
      this.participants.get(id)?.onProbeAnnounced(session);
    }
    for (const id of update.succeeded ?? []) this.participants.get(id)?.onSuccessAnnounced();
  }

  onReconnect(): void {
    if (this.active) this.requests.rescan();
  }

  onSubscribeError(error: unknown): void {
    const cause = JSON.stringify(summarize(error).message);
    this.host.log.warn(
      `This instance cannot subscribe in Redis, so changes on other instances arrive only every syncInterval: ${cause}. ` +
        'Check the pub/sub rights of the Redis user.',
    );
  }

  storedActions(): number {
    return this.actions.stored.size;
  }

  onScanStart(): void {
    this.actions.stored.clear();
    this.decisions.onScanStart();
  }

  /** Actions go first, so that a reset is not mistaken for a recovery. */
  onEntries(entries: Entries, version: number, askedAt?: number): void {
    if (this.phase === 'stopped') return;
    const obeyed = this.actions.learn(entries);
    for (const decision of this.decisions.learn(entries, version, askedAt)) {
      this.participants.get(decision.id)?.onDecision(decision);
    }
    // A reset that came late has closed what was opened after it.
    if (obeyed) this.applyOutagesToClosed();
  }

  /** Puts back what Redis has lost. */
  onScanEnd(): void {
    if (this.phase === 'stopped') return;
    this.actions.restore();
    for (const trip of this.decisions.onScanEnd()) this.actions.restoreTrip(trip);
    for (const { id, since, ended } of this.decisions.known.values()) {
      if (ended) void this.requests.send({ op: 'close', id, since });
    }
    this.applyOutagesToClosed();
    this.votes.renewSome();
    this.onFirstScan();
  }

  onJoin(): void {
    if (this.phase === 'running') this.votes.onRejoin();
    this.usage.report(true);
    this.actions.resend();
    this.history.resend();
  }

  onReply({ refused, failure }: Reply): void {
    this.writesRefused = refused !== undefined;
    if (failure) {
      this.host.bus.warnOf(
        'failed request',
        `Redis failed part of a request, so a change may not be stored: ${JSON.stringify(failure)}. ` +
          "Check Redis's memory and the rights of its user.",
      );
    }
    if (refused) return;
    this.votes.onReply();
    this.become('up');
  }

  onFailure(error: unknown): void {
    this.failure = error;
    this.become('down');
  }

  private get active(): boolean {
    return this.phase === 'starting' || this.phase === 'running';
  }

  /** Each change is reported once, but not while the app boots or shuts down. */
  private become(status: 'up' | 'down'): void {
    if (status === this.status) return;
    this.status = status;
    if (this.phase === 'running') this.reportStatus();
  }

  private reportStatus(): void {
    const { status } = this;
    const reason = status === 'down' ? summarize(this.failure).message : undefined;
    this.host.bus.emit(present({ type: 'store', at: iso(), status, reason }));
  }

  private heartbeat(): void {
    this.connection.keepConnected();
    if (this.writesRefused) this.connection.tryPlainWrite();
    if (this.requests.joined) this.votes.onHeartbeat();
    for (const participant of this.participants.values()) participant.closeIfUnconfirmed();
    this.usage.report();
    this.history.onHeartbeat();
    this.requests.heartbeat();
  }

  private applyOutagesToClosed(): void {
    for (const { id } of this.decisions.known.values()) {
      const participant = this.participants.get(id);
      if (!participant?.partition.incident) participant?.applyOutage();
    }
  }

  private async leave(): Promise<void> {
    await this.connection.sendOnSubscriber().catch(ignore);
    await this.requests.leave();
  }
}
