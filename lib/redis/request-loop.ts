import * as v from 'valibot';
import { RedisClock } from './clock.js';
import type { Connection } from './connection.js';
import { type Reply, replySchema, type Update } from './format.js';
import { type Scan, StateSync, type StateListener } from './state-sync.js';

const BATCH_SIZE = 100;
const MAX_QUEUE = 50_000;

/**
 * The backoff before rejoining, in milliseconds. It grows with the fleet, since a stall of Redis
 * ends for every instance at the same moment, and each then reads the whole state.
 */
const BACKOFF = { firstPerInstance: 5, maxPerInstance: 100, max: 5000 };

/** One of the script's operations, with its arguments. */
type Operation = { readonly op: string } & Record<string, unknown>;

export interface RequestListener extends StateListener {
  /** Redis answers again or has been flushed, and all that was queued has been dropped. */
  onJoin(): void;
  onReply(reply: Reply): void;
  onFailure(error: unknown): void;
}

/**
 * Sends the script one request at a time, which carries all the operations that have queued up.
 * After a failure it drops the queue and rejoins, with exponential backoff and full jitter.
 */
export class RequestLoop {
  readonly clock = new RedisClock();
  /** Since when Redis has not answered, or has taken no writes, on the local clock. */
  leftAt?: number = performance.now();
  /** When this instance first joined, by Redis's clock. */
  joinedAt?: number;
  /** The number of live instances, as last heard. */
  size = 1;
  private readonly sync: StateSync;
  private serial = 0;
  private epoch?: string;
  private heartbeatDue = false;
  /** The last request was answered, so a scan may go on even if Redis takes no writes. */
  private readable = false;
  private leaving = false;
  private failuresInARow = 0;
  private backoff?: NodeJS.Timeout;
  private queue: { operation: Operation; resolve: (result?: unknown) => void }[] = [];
  private running?: Promise<void>;

  constructor(
    private readonly connection: Connection,
    readonly session: string,
    /** How long a heartbeat keeps this instance alive. */
    readonly lifetime: number,
    private readonly listener: RequestListener,
  ) {
    this.sync = new StateSync(listener, () => void this.run());
  }

  get joined(): boolean {
    return this.leftAt === undefined;
  }

  /** Resolves with the operation's result, which is 0 for none, or with nothing if it may not have run. */
  send<Result = number>(operation: Operation): Promise<Result | 0 | undefined> {
    if (this.queue.length >= MAX_QUEUE) this.fail(new Error('too many changes are waiting'));
    if (!this.joined) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.queue.push({ operation, resolve: (result) => resolve(result as Result) });
      void this.run();
    });
  }

  /** Says that we are alive, and finds out whether our copy of the state is behind. */
  heartbeat(): void {
    if (this.joined || this.failuresInARow === 0) return void this.heartbeatNow();
    const { firstPerInstance, maxPerInstance, max } = BACKOFF;
    const perInstance = Math.min(maxPerInstance, firstPerInstance * 2 ** (this.failuresInARow - 1));
    this.backoff ??= setTimeout(
      () => void this.heartbeatNow(),
      Math.random() * Math.min(max, perInstance * this.size),
    ).unref();
  }

  /** After a new connection, which may be to a replica that knows less. */
  rescan(): void {
    this.sync.startOver();
    this.heartbeat();
  }

  async leave(): Promise<void> {
    this.leaving = true;
    await this.heartbeatNow();
    await this.send({ op: 'leave' });
  }

  onUpdate(update: Update): void {
    if (update.epoch === this.epoch) this.sync.onUpdate(update);
    else if (this.joined) this.heartbeat();
  }

  private get scan(): Scan | undefined {
    return this.leaving ? undefined : this.sync.scan;
  }

  private heartbeatNow(): Promise<void> {
    clearTimeout(this.backoff);
    this.backoff = undefined;
    this.heartbeatDue = true;
    return this.run();
  }

  private run(): Promise<void> {
    return (this.running ??= (async () => {
      // Lets the rest of this tick's operations join the request.
      await Promise.resolve();
      while (this.heartbeatDue || this.queue.length > 0 || (this.scan && this.readable)) {
        await this.roundTrip();
      }
      this.running = undefined;
    })());
  }

  private async roundTrip(): Promise<void> {
    const batch = this.queue.splice(0, BATCH_SIZE);
    const { scan } = this;
    const request = this.requestFor(batch.map(({ operation }) => operation));
    const sentAt = performance.now();
    const knownVersion = this.sync.version;
    let results: Reply['results'] = {};
    try {
      const reply = v.parse(replySchema, await this.connection.run(request));
      results = reply.results;
      this.readable = true;
      this.clock.calibrate(reply.time, sentAt);
      const lostData = reply.epoch !== this.epoch || reply.version < knownVersion;
      this.receive(reply, lostData, scan, sentAt);
    } catch (error) {
      this.readable = false;
      this.sync.startOver();
      this.fail(error);
    }
    batch.forEach(({ resolve }, i) => resolve(results[i + 1]));
  }

  private requestFor(operations: Operation[]): object {
    const { session, epoch, scan } = this;
    const lifetime = this.heartbeatDue || !this.joined ? this.lifetime : undefined;
    this.heartbeatDue = false;
    return {
      session,
      serial: ++this.serial,
      epoch,
      channel: this.connection.channel,
      lifetime,
      page: scan && this.sync.nextPage(scan),
      operations,
    };
  }

  private receive(reply: Reply, lostData: boolean, scan: Scan | undefined, sentAt: number): void {
    const joining = !reply.refused && (!this.joined || lostData);
    const firstPage = scan && !scan.next;
    if ((lostData || joining) && !firstPage) this.sync.startOver();
    if (joining) {
      this.dropQueue();
      // Only a heartbeat enters us in a store that has been flushed.
      this.heartbeatDue ||= this.joined;
      this.leftAt = undefined;
      this.joinedAt ??= Math.floor(reply.time);
    } else if (!reply.refused && !scan && this.queue.length === 0) {
      // Not before it has caught up, or a fleet that overloads Redis by rejoining would not back off.
      this.failuresInARow = 0;
    }
    this.epoch = reply.epoch;
    this.size = reply.size;
    if (reply.refused) this.fail(new Error(reply.refused));
    this.listener.onReply(reply);
    if (joining) this.listener.onJoin();
    this.sync.onReply(reply, scan, sentAt);
  }

  private fail(error: unknown): void {
    this.leftAt ??= performance.now();
    this.failuresInARow++;
    this.dropQueue();
    // A heartbeat that came due meanwhile has to back off too.
    if (this.heartbeatDue && !this.leaving) {
      this.heartbeatDue = false;
      this.heartbeat();
    }
    this.listener.onFailure(error);
  }

  private dropQueue(): void {
    for (const { resolve } of this.queue.splice(0)) resolve();
  }
}
