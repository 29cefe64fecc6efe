import type { Incident } from '../../breaker/state.js';
import { retryAfterOf } from '../../classify/retry-hints.js';
import type { CircuitContext, Refusal, Ticket } from '../../pipeline/contracts.js';
import { LiveSlots } from '../../pipeline/queue/kept-room.js';
import { INITIAL_LIMIT } from './concurrency-estimator.js';
import { Hold } from './hold.js';
import type { Limits } from './limits.js';
import { IDLE_MS, type SentCall, type Traffic } from './traffic.js';

/** The most that a job starts with where a bulkhead or a quota says what the dependency takes. */
const MOST_DECLARED = 100;
/** So many failures in a row may be bad items that lie together. Fewer come by chance. */
const RUN = { toShuffle: 3, toBelieveHints: 5 };
/** The length of outage that a job's attempts are made to last for. */
const LONGEST_OUTAGE_MS = 600_000;

/**
 * Says when the calls that can wait may go. Requests come at their own pace, and are limited only
 * once that is shown to help. A job wants everything at once and loses nothing by a delay, so it
 * starts small, keeps to every limit, and leaves room for the live calls.
 */
export class Job {
  /** Until when it is known to be at work: sending, being answered or waiting for room. */
  activeAt = -Infinity;
  readonly liveSlots = new LiveSlots();
  private readonly hold = new Hold();
  private failuresInARow = 0;
  /** When one of its calls last ended, or went beyond the limit. */
  private movedAt = 0;
  /** The calls that have gone beyond the limit since the last success. */
  private overdrawn = 0;

  constructor(
    private readonly circuit: CircuitContext,
    private readonly traffic: Traffic,
    private readonly limits: Limits,
  ) {}

  /** The slots that it leaves free now. Where calls only queue, a live one is never turned away. */
  keptFree(now: number): number {
    const { slots } = this.limits;
    if (!slots.confirmed && slots.trigger !== 'shedding') return 0;
    return Math.max(0, this.liveSlots.kept(slots.limit, now) - this.traffic.live.inFlight);
  }

  /** `outage` is given while only probes are sent. */
  roomFor(ticket: Ticket, outage: Incident | undefined, now: number): Refusal | undefined {
    const { hold, limits } = this;
    this.resume(now);
    const paceMs = limits.rate.roomIn(limits.rate.confirmed, now);
    const ms = Math.ceil(Math.max(hold.roomIn(now), paceMs));
    this.activeAt = Math.max(this.activeAt, now + ms);
    if (ms > 0) {
      const retryAfterMs = Math.ceil(Math.max(hold.timeLeft(now), paceMs));
      return { reason: 'adaptive', retryAfterMs, askAgainMs: ms };
    }
    const askAgainMs = outage ? this.untilProbe(ticket, outage, now) : this.untilSlot(ticket, now);
    return askAgainMs > 0 ? { reason: outage ? 'open' : 'adaptive', askAgainMs } : undefined;
  }

  sent(now: number): void {
    this.hold.sent();
    if (this.traffic.job.inFlight <= Math.max(1, this.limits.slots.limit)) return;
    this.overdrawn++;
    this.movedAt = now;
  }

  ended(now: number): void {
    this.movedAt = now;
    this.activeAt = Math.max(this.activeAt, now);
  }

  /** Hears of live calls too. */
  succeeded({ sentAt }: SentCall): void {
    this.failuresInARow = this.overdrawn = 0;
    this.hold.succeeded(sentAt);
  }

  /** Hears of live calls too. Bad items lie together, so the next tries come from all over the queue. */
  failed(error: unknown, now: number): void {
    const run = ++this.failuresInARow;
    const askedMs = retryAfterOf(error);
    const isHeld = askedMs > 0 && this.hold.asked(askedMs, run >= RUN.toBelieveHints, now);
    if (isHeld || run >= RUN.toShuffle) this.circuit.queue?.shuffle();
  }

  /** An operator has asked for a probe. */
  hurry(): void {
    this.failuresInARow = 0;
  }

  /** A new run of a job goes on from what worked for the last. */
  private resume(now: number): void {
    const { slots, rate } = this.limits;
    const idleMs = now - this.activeAt;
    if (idleMs <= IDLE_MS || this.traffic.job.inFlight > 0) return;
    const declared = this.circuit.resources.flatMap(({ capacity }) => capacity ?? []);
    const allowed = declared.length > 0 ? Math.min(MOST_DECLARED, ...declared) : 0;
    slots.restart(Math.max(allowed, this.activeAt === -Infinity ? INITIAL_LIMIT : 2));
    if (!rate.confirmed && idleMs > rate.memoryMs) rate.restore();
  }

  /** All the calls in flight may be lost, so one more may go after a long silence. */
  private untilSlot({ outOfTime }: Ticket, now: number): number {
    const { traffic } = this;
    const { slots } = this.limits;
    // Slow start only delays, and live calls must not starve a job unless they are limited too.
    if ((outOfTime && !slots.trigger) || (traffic.job.inFlight === 0 && !slots.confirmed)) return 0;
    if (traffic.inFlight + this.keptFree(now) + 1 <= Math.max(1, slots.limit)) return 0;
    const silenceMs = (traffic.lostAfterMs || IDLE_MS) * 2 ** this.overdrawn;
    const silentSince = Math.max(traffic.answeredAt, this.movedAt, traffic.job.sentAt);
    return Math.min(IDLE_MS, silentSince + silenceMs - now);
  }

  /**
   * Each failed probe uses up one of a waiter's attempts. Gaps that are a fixed share of the outage's
   * age make those that are left last, and a share of at most one keeps a short outage short.
   */
  private untilProbe({ call, outOfTime }: Ticket, { startedAt }: Incident, now: number): number {
    const { queue, settings, runtime } = this.circuit;
    const isFree = outOfTime || runtime.shutdown.begun || settings.openDuration !== 'auto';
    if (isFree || call.attempts === 0 || this.failuresInARow === 0) return 0;
    const probedAt = Math.max(this.movedAt, this.traffic.job.sentAt);
    const ageMs = Math.max(1, probedAt - startedAt);
    const attemptsLeft = Math.max(1, queue?.waiters ?? 0) * (call.attemptsAllowed - call.attempts);
    const share = Math.min(1, (LONGEST_OUTAGE_MS / ageMs) ** (1 / attemptsLeft) - 1);
    return probedAt + share * ageMs - now;
  }
}
