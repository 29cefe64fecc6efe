import * as v from 'valibot';
import { Clock } from './clock.js';
import { type Connection, ignore } from './connection.js';
import { type News, type Reply, replySchema } from './format.js';
import { type Reading, Replica, type ReplicaListener } from './replica.js';

const BATCH_SIZE = 100;
const MAX_QUEUE = 50_000;
const LINGER_MS = 20;

/** One of the script's operations, with its arguments. */
type Operation = { readonly op: string } & Record<string, unknown>;

export interface ExchangeListener extends ReplicaListener {
  /** Redis has none of our votes or turns, and all that was queued is gone. */
  rejoined(): void;
  answered(roundTripMs: number): void;
  lost(error: unknown): void;
}

/**
 * The conversation with Redis: one request at a time, which carries all that has queued up. After
 * a failure it joins afresh, and the other parts then say again what they know.
 */
export class Exchange {
  readonly clock = new Clock();
  /** Whether Redis answers, and takes writes. */
  joined = false;
  /** When it first did, by its own clock. */
  joinedAt?: number;
  /** The number of instances, as last heard. */
  size = 1;
  /** When the last request was sent. */
  sentAt = 0;
  private readonly replica: Replica;
  /** Votes and turns are held under this number, so a new one voids those of before. */
  private term = 0;
  private joinedTerm?: number;
  private serial = 0;
  private epoch?: string;
  private heartbeatDue = false;
  private mayRead = false;
  private leaving = false;
  private queue: { operation: Operation; answer: (result?: unknown) => void }[] = [];
  private running?: Promise<void>;

  constructor(
    private readonly connection: Connection,
    readonly session: string,
    /** How long a heartbeat keeps this instance alive. */
    readonly lifetime: number,
    private readonly listener: ExchangeListener,
  ) {
    this.replica = new Replica(listener, () => void this.run());
  }

  /** Resolves with the operation's result, which is 0 for none, or with nothing if it may not have run. */
  ask<Result = number>(operation: Operation): Promise<Result | 0 | undefined> {
    if (this.queue.length >= MAX_QUEUE) this.lose(new Error('too many changes are waiting'));
    if (!this.joined) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.queue.push({ operation, answer: (result) => resolve(result as Result) });
      void this.run();
    });
  }

  /** For what is in no hurry: in a busy instance, it travels with the next request. */
  tell(operation: Operation): void {
    if (!this.joined) return;
    this.queue.push({ operation, answer: ignore });
    setTimeout(() => void this.run(), LINGER_MS).unref();
  }

  /** Says that we are alive, and finds out whether our state is behind. Never rejects. */
  beat(): Promise<void> {
    this.heartbeatDue = true;
    return this.run();
  }

  /** After a new connection, which may be to a replica that knows less. */
  refetch(): void {
    this.replica.startOver();
    void this.beat();
  }

  async leave(): Promise<void> {
    this.leaving = true;
    await this.beat();
    await this.ask({ op: 'leave' });
  }

  heard(news: News): void {
    if (news.epoch === this.epoch) this.replica.heard(news);
    else if (this.joined) void this.beat();
  }

  private get reading(): Reading | undefined {
    return this.leaving ? undefined : this.replica.reading;
  }

  private run(): Promise<void> {
    return (this.running ??= (async () => {
      // Lets the rest of this tick's operations join the request.
      await Promise.resolve();
      while (this.heartbeatDue || this.queue.length > 0 || (this.reading && this.mayRead)) {
        await this.roundTrip();
      }
      this.running = undefined;
    })());
  }

  private async roundTrip(): Promise<void> {
    const batch = this.queue.splice(0, BATCH_SIZE);
    const { reading } = this;
    const request = this.requestFor(batch.map(({ operation }) => operation));
    const sentAt = (this.sentAt = performance.now());
    const knownVersion = this.replica.version;
    let results: Reply['results'] = {};
    try {
      const reply = v.parse(replySchema, await this.connection.run(request));
      results = reply.results;
      this.mayRead = true;
      this.clock.calibrate(reply.time, sentAt);
      const forgot = reply.epoch !== this.epoch || reply.version < knownVersion;
      this.receive(reply, forgot, reading, sentAt);
    } catch (error) {
      this.mayRead = false;
      this.replica.startOver();
      this.lose(error);
    }
    batch.forEach(({ answer }, i) => answer(results[i + 1]));
  }

  private requestFor(operations: Operation[]): object {
    const { session, term, epoch, joined, reading } = this;
    const lifetime = this.heartbeatDue || !joined ? this.lifetime : undefined;
    this.heartbeatDue = false;
    return {
      session,
      term,
      former: joined ? undefined : this.joinedTerm,
      serial: ++this.serial,
      epoch,
      channel: this.connection.channel,
      lifetime,
      page: reading && this.replica.bookmark(reading),
      operations,
    };
  }

  private receive(
    reply: Reply,
    forgot: boolean,
    reading: Reading | undefined,
    sentAt: number,
  ): void {
    const rejoining = !reply.refused && (!this.joined || forgot);
    const firstPage = reading && !reading.next;
    if ((forgot || rejoining) && !firstPage) this.replica.startOver();
    if (rejoining) {
      this.dropQueue();
      // Only a heartbeat enters us in a store that has been flushed.
      this.heartbeatDue ||= this.joined;
      this.joined = true;
      this.joinedAt ??= Math.floor(reply.time);
      this.joinedTerm = this.term;
    }
    this.epoch = reply.epoch;
    this.size = reply.size;
    if (reply.refused) this.lose(new Error(reply.refused));
    else this.listener.answered(performance.now() - sentAt);
    if (rejoining) this.listener.rejoined();
    this.replica.answered(reply, reading, sentAt);
  }

  private lose(error: unknown): void {
    if (this.joined) this.term++;
    this.joined = false;
    this.dropQueue();
    this.listener.lost(error);
  }

  private dropQueue(): void {
    for (const { answer } of this.queue.splice(0)) answer();
  }
}
