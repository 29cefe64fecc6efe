import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import { Clock } from './clock.js';
import type { Connection } from './connection.js';
import { type News, type Reply, replySchema } from './format.js';

const BATCH_SIZE = 200;
const MAX_QUEUE = 50_000;
const UNKNOWN = -1;

/** One of the script's operations, with its arguments. */
export type Operation = { readonly op: string } & Record<string, unknown>;

export interface ExchangeListener {
  /** What a heartbeat says besides the version. */
  heartbeat(): object;
  /** `askedAt` is when a whole state was asked for: what was heard since may be newer. */
  learn(news: News, askedAt: number): void;
  /** Redis has none of our votes or leases, and all that was queued is gone. */
  rejoined(): void;
  answered(reply: Reply, roundTripMs: number): void;
  lost(error: unknown): void;
}

/**
 * The conversation with Redis: one request at a time, which carries all that has queued up. Nothing
 * is sent twice. After a failure it joins afresh, and the others then say again what they know.
 */
export class Exchange {
  readonly clock = new Clock();
  readonly session = randomUUID();
  joined = false;
  /** Votes and leases are held under this number, so a new one voids those of before. */
  private term = 0;
  private joinedTerm?: number;
  private epoch?: string;
  private version = UNKNOWN;
  private heartbeatDue = false;
  private queue: { operation: Operation; answer: (result?: number) => void }[] = [];
  private running?: Promise<void>;

  constructor(
    private readonly connection: Connection,
    private readonly listener: ExchangeListener,
  ) {}

  /** Resolves with the operation's result, or with nothing if it may not have run. */
  ask(operation: Operation): Promise<number | undefined> {
    if (this.queue.length >= MAX_QUEUE) this.lose(new Error('too many changes are waiting'));
    if (!this.joined) return Promise.resolve(undefined);
    return new Promise((answer) => {
      this.queue.push({ operation, answer });
      void this.run();
    });
  }

  /** Says that we are alive, and fetches the state if ours is behind. Never rejects. */
  beat(): Promise<void> {
    this.heartbeatDue = true;
    return this.run();
  }

  refetch(): void {
    this.version = UNKNOWN;
    void this.beat();
  }

  heard(news: News): void {
    if (!this.joined) return;
    if (news.epoch !== this.epoch) return void this.beat();
    if (news.version <= this.version) return;
    // After a gap the version stays behind, so that the next heartbeat fetches the state.
    if (news.previous === this.version) this.version = news.version;
    this.listener.learn(news, Infinity);
  }

  private run(): Promise<void> {
    return (this.running ??= (async () => {
      // Lets the rest of this tick's operations join the request.
      await Promise.resolve();
      while (this.heartbeatDue || this.queue.length > 0) await this.roundTrip();
      this.running = undefined;
    })());
  }

  private async roundTrip(): Promise<void> {
    const batch = this.queue.splice(0, BATCH_SIZE);
    const request = this.requestFor(batch.map(({ operation }) => operation));
    const [sentAt, knownVersion] = [performance.now(), this.version];
    let results: Reply['results'] = {};
    try {
      const reply = v.parse(replySchema, await this.connection.run(request));
      results = reply.results;
      this.receive(reply, sentAt, knownVersion);
    } catch (error) {
      this.lose(error);
    }
    batch.forEach(({ answer }, i) => answer(results[i + 1]));
  }

  private requestFor(operations: Operation[]): object {
    const { session, epoch, version, joined, joinedTerm } = this;
    const former = joined ? undefined : joinedTerm;
    const heartbeat = this.heartbeatDue ? { version, ...this.listener.heartbeat() } : undefined;
    this.heartbeatDue = false;
    const { channel } = this.connection;
    return { session, term: this.term, former, epoch, channel, heartbeat, operations };
  }

  private receive(reply: Reply, sentAt: number, knownVersion: number): void {
    this.clock.calibrate(reply.time, sentAt);
    const whole = reply.previous === undefined;
    const forgot = reply.epoch !== this.epoch || reply.version < knownVersion;
    const rejoining = whole && (!this.joined || forgot);
    if (rejoining) {
      this.dropQueue();
      this.joined = true;
      this.joinedTerm = this.term;
      // Only a heartbeat enters us in a store that has been flushed.
      this.heartbeatDue ||= this.epoch !== undefined && forgot;
      this.epoch = reply.epoch;
    }
    if (whole) this.version = reply.version;
    this.listener.answered(reply, performance.now() - sentAt);
    this.listener.learn(reply, rejoining ? Infinity : sentAt);
    if (rejoining) this.listener.rejoined();
  }

  private lose(error: unknown): void {
    if (this.joined) this.term++;
    this.joined = false;
    this.version = UNKNOWN;
    this.dropQueue();
    this.listener.lost(error);
  }

  private dropQueue(): void {
    for (const { answer } of this.queue.splice(0)) answer();
  }
}
