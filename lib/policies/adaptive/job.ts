import type { Incident } from '../../breaker/state.js';
import { retryAfterOf } from '../../classify/retry-hints.js';
import type { CircuitContext, Refusal, Ticket } from '../../pipeline/contracts.js';
import { timeLeft } from '../../pipeline/deadline.js';
import { LiveSlots } from '../../pipeline/queue/kept-room.js';
import { type ConcurrencyEstimator, INITIAL_LIMIT } from './concurrency-estimator.js';
import { Hold } from './hold.js';
import { LONGEST_WAIT } from './probe-schedule.js';
import type { RateEstimator } from './rate-estimator.js';
import type { SentCall } from './sent-call.js';
import { IDLE_MS, type Traffic } from './traffic.js';

/** The most that a job starts with where a bulkhead or a quota says what the dependency takes. */
const MOST_DECLARED = 100;
/** So many failures in a row are an outage, or bad items that lie together. Fewer come by chance. */
const RUN = 3;
/** The length of outage that a job's attempts are made to last for. */
const LONGEST_OUTAGE_MS = 600_000;
/** For this long, a live call's success shows that there is no outage. Longer would use up attempts in one. */
const PROOF_MS = 2000;
/** A job that has been idle for this long has ended. */
const ENDS_AFTER_MS = 1000;

/**
 * Says when the calls that can wait may go. Requests come at their own pace, and are limited only
 * once that is shown to help. A job wants everything at once and loses nothing by a delay, so it
 * starts small, keeps to every limit, and leaves room for the live calls.
 */
export class Job {
  /** Whether the last failure was its item's own, and so no sign of an outage. */
  blamesItem = false;
  /** Whether all that is left is items that fail again with nothing beside them, while live calls succeed. */
  hasOnlyBadItems = false;
  private readonly liveSlots = new LiveSlots();
  private readonly hold = new Hold();
  private failuresInARow = 0;
  private provenAt = -Infinity;
  /** Until when one of its calls is known to wait for room. */
  private waitsUntil = -Infinity;
  /** The calls that have gone beyond the limit since the last success. */
  private overdrawn = 0;

  constructor(
    private readonly circuit: CircuitContext,
    private readonly traffic: Traffic,
    private readonly slots: ConcurrencyEstimator,
    private readonly rate: RateEstimator,
  ) {}

  isAtWork(now: number): boolean {
    return !!this.circuit.queue?.waiters || this.idleMs(now) <= ENDS_AFTER_MS;
  }

  /** The slots that it leaves free now. Where calls only queue, a live one is never turned away. */
  keptFree(now: number): number {
    const { confirmed, trigger, limit } = this.slots;
    if (!confirmed && trigger !== 'shedding') return 0;
    return Math.max(0, this.liveSlots.kept(limit, now) - this.traffic.live.inFlight);
  }

  roomFor(ticket: Ticket, outage: Incident | undefined, now: number): Refusal | undefined {
    const { hold, rate } = this;
    if (this.idleMs(now) > IDLE_MS) this.resume(now);
    const paceMs = rate.roomIn(rate.confirmed, now);
    const ms = Math.ceil(Math.max(hold.roomIn(now), paceMs));
    this.waitsUntil = now + ms;
    if (ms > 0) {
      const retryAfterMs = Math.ceil(Math.max(hold.until - now, paceMs));
      return { reason: 'adaptive', retryAfterMs, askAgainMs: ms };
    }
    const askAgainMs = outage ? this.untilProbe(ticket, outage, now) : this.untilSlot(ticket, now);
    return askAgainMs > 0 ? { reason: outage ? 'open' : 'adaptive', askAgainMs } : undefined;
  }

  sent({ background, sentAt }: SentCall): void {
    const { live, job } = this.traffic;
    if (!background) return this.liveSlots.wanted(live.inFlight, sentAt);
    this.hold.sent();
    if (job.inFlight > Math.max(1, this.slots.limit)) this.overdrawn++;
  }

  succeeded({ background, sentAt }: SentCall, now: number): void {
    if (background) this.hasOnlyBadItems = false;
    else this.provenAt = now;
    this.failuresInARow = this.overdrawn = 0;
    this.hold.succeeded(sentAt);
  }

  failed({ background, attempt, load }: SentCall, error: unknown, now: number): void {
    const isInRun = ++this.failuresInARow >= RUN;
    if (!background) this.provenAt = -Infinity;
    const isProven = now < this.provenAt + PROOF_MS;
    const isRetry = background && attempt.number > 1;
    this.hasOnlyBadItems = isRetry && (this.hasOnlyBadItems || (isProven && load === 1));
    if (this.hasOnlyBadItems) this.slots.restart(INITIAL_LIMIT);
    this.blamesItem = background && (isProven || this.hasOnlyBadItems);
    const isHeld = this.hold.asked(retryAfterOf(error), this.failuresInARow > RUN, now);
    // Bad items lie together, so the next tries come from all over the queue.
    if (isHeld || isInRun) this.circuit.queue?.shuffle();
  }

  /** An operator has asked for a probe. */
  hurry(): void {
    this.failuresInARow = 0;
  }

  private idleMs(now: number): number {
    const { inFlight, movedAt } = this.traffic.job;
    return inFlight > 0 ? 0 : now - Math.max(movedAt, this.waitsUntil);
  }

  /** A new run of a job goes on from what worked for the last. */
  private resume(now: number): void {
    const { slots, rate } = this;
    const idleMs = this.idleMs(now);
    const declared = this.circuit.resources.flatMap(({ capacity }) => capacity ?? []);
    if (declared.length > 0)
      slots.restart(Math.max(INITIAL_LIMIT, Math.min(MOST_DECLARED, ...declared)));
    else slots.restart(idleMs === Infinity ? INITIAL_LIMIT : undefined);
    if (!rate.confirmed && idleMs > rate.memoryMs) rate.restore(Infinity);
  }

  /** All the calls in flight may be lost, so one more may go after a long silence. */
  private untilSlot({ outOfTime }: Ticket, now: number): number {
    const { traffic, slots } = this;
    // Slow start only delays, and live calls must not starve a job unless they are limited too.
    if ((outOfTime && !slots.trigger) || (traffic.job.inFlight === 0 && !slots.confirmed)) return 0;
    if (traffic.inFlight + this.keptFree(now) + 1 <= Math.max(1, slots.limit)) return 0;
    const lostAfterMs = traffic.lostAfterMs || IDLE_MS;
    const silenceMs = Math.min(lostAfterMs * 2 ** this.overdrawn, lostAfterMs + LONGEST_WAIT);
    return Math.min(IDLE_MS, Math.max(traffic.answeredAt, traffic.job.movedAt) + silenceMs - now);
  }

  /**
   * Each failed probe uses up one of a waiter's attempts. Gaps that are a fixed share of the outage's
   * age make those that are left last, and a share of at most one keeps a short outage short.
   */
  private untilProbe({ call, outOfTime }: Ticket, { startedAt }: Incident, now: number): number {
    const { queue, settings, runtime } = this.circuit;
    const isFree =
      outOfTime || runtime.shutdown.begun || settings.openDuration !== 'auto' || !settings.enforce;
    if (isFree || call.attempts === 0 || this.failuresInARow === 0) return 0;
    const { movedAt } = this.traffic.job;
    const ageMs = Math.max(1, movedAt - startedAt);
    const attemptsLeft = Math.max(1, queue?.waiters ?? 0) * (call.attemptsAllowed - call.attempts);
    const share = Math.min(1, (LONGEST_OUTAGE_MS / ageMs) ** (1 / attemptsLeft) - 1);
    const ms = movedAt + share * ageMs - now;
    return ms < timeLeft(call) ? ms : 0;
  }
}
