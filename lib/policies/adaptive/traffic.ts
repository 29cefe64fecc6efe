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
/** With no timeout, an answer is taken to be of use for this long, or for this many usual times. */
const PATIENCE = { ms: 10_000, calls: 6 };
/** Two timeouts that differ by less than this share are the client's own. */
const ALIKE = 0.2;

/** The calls of one kind: those that can wait, or those that cannot. */
export class Flow {
  sent = 0;
  sentAt = -Infinity;
  /** When a call was last sent or ended. */
  movedAt = -Infinity;
  /** Without lost calls, which would hold their slots until a timeout, or for good. */
  inFlight = 0;
  private lostUpTo = 0;
  /** Calls up to this position are lost if they are still in flight at the next sweep. */
  private oldUpTo = 0;
  private oldInFlight = 0;

  /** Returns the call's position. */
  send(now: number): number {
    this.inFlight++;
    this.sentAt = this.movedAt = now;
    return ++this.sent;
  }

  ended(position: number, now: number): void {
    this.movedAt = now;
    if (position <= this.lostUpTo) return;
    this.inFlight--;
    if (position <= this.oldUpTo) this.oldInFlight--;
  }

  sweep(): void {
    this.inFlight -= this.oldInFlight;
    this.lostUpTo = this.oldUpTo;
    this.oldUpTo = this.sent;
    this.oldInFlight = this.inFlight;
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
  private sweptAt = 0;
  /** `ms` is Infinity until two errors have told the same length. */
  private clientTimeout?: { ms: number; readonly lastMs: number } = undefined;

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

  /** Ours, which is 0 for none, or else the client's. Infinity if neither is known. */
  timeout(ownMs: number): number {
    return Math.min(ownMs || Infinity, this.clientTimeout?.ms ?? Infinity);
  }

  /** For how long an answer is of use. */
  patience(ownMs: number): number {
    const timeoutMs = this.timeout(ownMs);
    return timeoutMs < Infinity ? timeoutMs : this.patienceWithoutTimeout;
  }

  /** Half-way from the usual time to the timeout, but clear of the noise where the two are close. */
  lateMs(ownMs: number): number {
    return Math.max(1.25 * this.usualMs, (this.usualMs + this.patience(ownMs)) / 2);
  }

  get patienceWithoutTimeout(): number {
    return Math.max(PATIENCE.ms, PATIENCE.calls * this.usualMs);
  }

  clientTimedOut(lastMs: number): void {
    const { ms = Infinity, lastMs: before = 0 } = this.clientTimeout ?? {};
    const isAlike = Math.abs(lastMs - before) < ALIKE * lastMs;
    this.clientTimeout = { ms: isAlike ? Math.max(lastMs, before) : ms, lastMs };
  }

  flowOf(background: boolean): Flow {
    if (background && this.job === NO_JOB) this.job = new Flow();
    return background ? this.job : this.live;
  }

  /** Under a limit, an answer's time is our own queue and must not become usual. */
  succeeded(
    call: { sentAt: number; load: number },
    ms: number,
    isLimited: boolean,
    now: number,
  ): void {
    if (Number.isNaN(this.meanMs)) this.startOver(ms);
    // A shorter timeout was a gateway's or a pool's.
    if (this.clientTimeout && ms > this.clientTimeout.ms) this.clientTimeout.ms = Infinity;
    this.answeredAt = now;
    this.meanMs += (ms - this.meanMs) / RECENT_ANSWERS;
    const rise = this.meanMs - this.usualMs;
    if (rise < 0) this.usualMs = this.meanMs;
    else if (!isLimited) this.usualMs += rise / (ROUNDS_TO_LEARN * call.load);
    // Calls are lost only if later ones are answered, and not in a hang.
    if (call.sentAt < this.sweptAt || now < this.sweptAt + this.lostAfterMs) return;
    this.sweptAt = Math.floor(now);
    this.live.sweep();
    this.job.sweep();
  }

  /** A queue goes on answering, so it is not the cause of a silence. Earlier calls may still end in its first moments. */
  isSilentSince(time: number, now: number): boolean {
    return this.answeredAt < time + Math.max(1.1 * this.usualMs || 0, (now - time) / 5);
  }

  isLeap(sentAt: number, ms: number, now: number): boolean {
    return ms > 2 * this.meanMs && ms > NOISE_MS && this.isSilentSince(sentAt, now);
  }

  /** The dependency's own time has changed. */
  startOver(ms: number): void {
    this.usualMs = this.meanMs = ms;
  }
}
