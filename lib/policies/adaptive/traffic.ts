/** One call that was let through. */
export interface SentCall {
  /** Its number in the order of sending. */
  readonly serial: number;
  /** The same among the calls of its flow. */
  readonly position: number;
  readonly sentAt: number;
  /** The calls in flight when it was sent, with itself. */
  readonly load: number;
  /** The time since the call before it. */
  readonly gapMs: number;
  /** Whether it can wait. */
  readonly background: boolean;
  /** Counts from 1 within its call. */
  readonly attemptNumber: number;
}

/** Few enough answers to follow a queue as it grows, and enough that no single one decides. */
export const RECENT_ANSWERS = 8;
/** With fewer, a queue that grows slowly would become usual. With more, a slower dependency would not. */
const ROUNDS_TO_LEARN = 200;
/** A call is lost once it has taken this many times as long as the calls that overtake it. */
const LOST_AFTER_CALLS = 8;
/** Shorter delays are the noise of networks and of our own event loop. */
export const NOISE_MS = 25;
/** After this long with no call of one kind, that kind is gone. A job may rest between its slices. */
export const IDLE_MS = 10_000;

/** The calls of one kind: those that can wait, or those that cannot. */
export class Flow {
  sent = 0;
  sentAt = -Infinity;
  /** Without lost calls, which would hold their slots until a timeout, or for good. */
  inFlight = 0;
  private lostUpTo = 0;
  /** Calls up to this position are lost if they are still in flight at the next sweep. */
  private oldUpTo = 0;
  private oldInFlight = 0;
  private sweptAt = 0;

  /** Returns the call's position. */
  send(now: number): number {
    this.inFlight++;
    this.sentAt = now;
    return ++this.sent;
  }

  ended(position: number): void {
    if (position <= this.lostUpTo) return;
    this.inFlight--;
    if (position <= this.oldUpTo) this.oldInFlight--;
  }

  /** The call at `position` has succeeded, so those that are much older are lost. */
  sweep(position: number, lostAfterMs: number, now: number): void {
    if (position <= this.oldUpTo || now < this.sweptAt + lostAfterMs) return;
    this.inFlight -= this.oldInFlight;
    this.lostUpTo = this.oldUpTo;
    this.oldUpTo = this.sent;
    this.oldInFlight = this.inFlight;
    this.sweptAt = now;
  }
}

/** Stands in until a call that can wait comes, so that a healthy key stays small. */
const NO_JOB = new Flow();

/** What has been sent to the dependency, and how long its answers take. */
export class Traffic {
  readonly live = new Flow();
  job = NO_JOB;
  /** When a call last succeeded. */
  answeredAt = -Infinity;
  /** The recent time of a success. NaN until the first. */
  meanMs = NaN;
  /** The same without any queue, as far as that is known. */
  usualMs = NaN;

  get sent(): number {
    return this.live.sent + this.job.sent;
  }

  get sentAt(): number {
    return Math.max(this.live.sentAt, this.job.sentAt);
  }

  get inFlight(): number {
    return this.live.inFlight + this.job.inFlight;
  }

  /** NaN until the first success. */
  get lostAfterMs(): number {
    return LOST_AFTER_CALLS * Math.max(NOISE_MS / 2, this.meanMs);
  }

  get hasLiveCalls(): boolean {
    return this.live.sentAt > this.sentAt - IDLE_MS;
  }

  get hasJob(): boolean {
    return this.job.sentAt > this.sentAt - IDLE_MS;
  }

  flowOf({ background }: Pick<SentCall, 'background'>): Flow {
    if (background && this.job === NO_JOB) this.job = new Flow();
    return background ? this.job : this.live;
  }

  /** Under a limit, an answer's time is our own queue and must not become usual. */
  succeeded(call: SentCall, ms: number, isLimited: boolean, now: number): void {
    if (Number.isNaN(this.meanMs)) this.startOver(ms);
    this.answeredAt = now;
    this.meanMs += (ms - this.meanMs) / RECENT_ANSWERS;
    const rise = this.meanMs - this.usualMs;
    if (rise < 0) this.usualMs = this.meanMs;
    else if (!isLimited) this.usualMs += rise / (ROUNDS_TO_LEARN * call.load);
    this.flowOf(call).sweep(call.position, this.lostAfterMs, now);
  }

  /** A queue goes on answering, so it cannot be what has kept a call waiting in silence. */
  isSilentSince(time: number, now: number): boolean {
    return this.answeredAt < time + (now - time) / 5;
  }

  /** The dependency's own time has changed. */
  startOver(ms: number): void {
    this.usualMs = this.meanMs = ms;
  }
}
