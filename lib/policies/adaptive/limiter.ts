import type { Cause, Incident, Transition } from '../../breaker/state.js';
import { failureKindOf } from '../../classify/classify.js';
import { CallTimeoutError } from '../../errors.js';
import type { CircuitSnapshot } from '../../events/snapshot.js';
import type { Outcome } from '../../options/options.js';
import type {
  Call,
  CircuitContext,
  Limit,
  Permit,
  Refusal,
  Resource,
  Ticket,
} from '../../pipeline/contracts.js';
import { OPEN } from '../../pipeline/refusal.js';
import { readClock } from '../../pipeline/timers.js';
import type { PolicyState } from '../policy.js';
import { Job } from './job.js';
import { LimitedPeriod, limitOf } from './limited-period.js';
import { Limits } from './limits.js';
import type { options } from './options.js';
import { ClientTimeout, patienceWithoutTimeout } from './patience.js';
import { AdaptivePermit } from './permit.js';
import { PileUpWatch } from './pile-up.js';
import { AdaptiveRules } from './rules.js';
import { IDLE_MS, NOISE_MS, Traffic } from './traffic.js';

const NO_SLOT: Refusal = { reason: 'adaptive' };
const UNANSWERED: Cause = { trigger: 'unanswered', reason: 'calls are not being answered' };
const ANSWERED: Cause = { trigger: 'probe', reason: 'calls are being answered again' };

/** A job that has been idle for this long has ended, and is no longer reported as limited. */
const JOB_ENDS_MS = 1000;

/**
 * Keeps calls within what the dependency can take. It hands each answer to the estimators, and asks
 * them before each call. On a classic circuit it only paces the calls that can wait.
 */
export class AdaptiveLimiter implements Resource, PolicyState {
  readonly traffic = new Traffic();
  private readonly watch = new PileUpWatch();
  private readonly rules = new AdaptiveRules(this);
  /** The rest is made when it is needed, so that a healthy key stays small. */
  limits?: Limits = undefined;
  private job?: Job = undefined;
  private clientTimeout?: ClientTimeout = undefined;
  private period?: LimitedPeriod = undefined;

  constructor(private readonly circuit: CircuitContext<typeof options>) {}

  get breakerRules(): AdaptiveRules | undefined {
    return this.circuit.settings.adaptive ? this.rules : undefined;
  }

  get paces(): boolean {
    return true;
  }

  get hasWaiters(): boolean {
    return (
      (this.job !== undefined && performance.now() <= this.job.activeAt + JOB_ENDS_MS) ||
      !!this.circuit.queue?.waiters
    );
  }

  roomFor(ticket: Ticket, now: number): Refusal | undefined {
    if (this.period) this.review(now);
    // Refusing a nested call would waste the call that made it, for which the others may be waiting.
    if (ticket.nested) return undefined;
    const refusal = ticket.background
      ? this.roomInJob(ticket, now)
      : this.roomForLive(ticket.call, now);
    if (refusal?.reason === 'adaptive') this.heldBack(ticket, now);
    return refusal;
  }

  take(ticket: Ticket, now: number, beyondLimit: boolean): Permit {
    // A limit may come on while it runs, and must then know the calls that it makes.
    ticket.attempt.scope.needsContext = true;
    if (beyondLimit) return {};
    const permit = new AdaptivePermit(this, ticket, this.traffic, now);
    this.limits?.sent(permit, this.outage !== undefined);
    if (permit.background) this.job?.sent(now);
    else this.job?.liveSlots.wanted(this.traffic.live.inFlight, now);
    return permit;
  }

  saturated(): boolean {
    if (this.period) this.review(performance.now());
    return this.limitsLiveCalls && this.limits?.confirmed === true;
  }

  /** Hears how an attempt that it admitted has ended. */
  ended(call: AdaptivePermit, outcome: Outcome, error: unknown): void {
    const now = readClock();
    const elapsedMs = now - call.sentAt - call.attempt.scope.queuedMs;
    // Taken out, our own stalls would hide from a job the queue that grew meanwhile.
    const stalledMs = call.background ? 0 : this.circuit.runtime.lag.between(call.sentAt, now);
    const ms = Math.max(0, elapsedMs - stalledMs);
    if (outcome === 'success') this.succeeded(call, ms, now);
    this.traffic.flowOf(call).ended(call.position);
    if (call.background) this.job?.ended(now);
    // A timeout is a reason for a job to send less, also where it is not the dependency's fault.
    if (outcome === 'failure' || (call.background && error instanceof CallTimeoutError)) {
      this.failed(call, error, ms, now);
    }
    if (this.limits) this.review(now);
  }

  changed(transition: Transition): void {
    const { to, byOperator, at } = transition;
    this.rules.changed(transition);
    if (byOperator) this.job?.hurry();
    if (to.state !== 'closed') return this.endPeriod('the circuit has opened instead', at);
    this.watch.forget();
    if (!byOperator) return this.limits?.slots.restart(2);
    this.limits = this.job = undefined;
    this.endPeriod('an operator lifted it', at);
  }

  configure(): void {
    if (this.circuit.resources.includes(this)) return;
    this.limits = this.job = undefined;
    this.endPeriod('adaptive was switched off', performance.now());
  }

  snapshot(): Partial<CircuitSnapshot> {
    return { limit: this.limit() };
  }

  addTo({ keys }: Partial<CircuitSnapshot>): void {
    keys!.limited = (keys!.limited ?? 0) + Number(this.limit() !== undefined);
  }

  /** Present while only probes are sent. */
  private get outage(): Incident | undefined {
    const { breaker } = this.circuit;
    const incident = breaker.closed ? undefined : breaker.phaseAt(-Infinity).incident;
    return incident?.unconfirmed ? undefined : incident;
  }

  private get limitsLiveCalls(): boolean {
    const { settings, breaker } = this.circuit;
    return settings.adaptive && !breaker.override;
  }

  /** Ours or the client's, whichever is shorter. Infinity if there is none. */
  private timeoutOf({ options }: Call): number {
    return Math.min(options.timeout || Infinity, this.clientTimeout?.ms ?? Infinity);
  }

  private patienceOf(call: Call): number {
    const timeoutMs = this.timeoutOf(call);
    return timeoutMs < Infinity ? timeoutMs : patienceWithoutTimeout(this.traffic.usualMs);
  }

  private roomInJob(ticket: Ticket, now: number): Refusal | undefined {
    const { circuit, traffic } = this;
    this.job ??= new Job(circuit, traffic, (this.limits ??= new Limits(traffic)));
    return this.job.roomFor(ticket, this.outage, now);
  }

  private roomForLive(call: Call, now: number): Refusal | undefined {
    if (!this.limitsLiveCalls || this.outage) return undefined;
    if (now >= this.watch.nextLookAt && this.opensOnPileUp(call, now)) return OPEN;
    if (!this.limits?.confirmed) return undefined;
    const { slots, rate } = this.limits;
    if (slots.confirmed && !this.hasSlot(slots.limit, call, now)) {
      slots.needed(now);
      return NO_SLOT;
    }
    const ms = rate.confirmed ? rate.roomIn(false, now) : 0;
    if (ms === 0) return undefined;
    rate.needed(now + ms);
    return { reason: 'adaptive', retryAfterMs: Math.ceil(ms) };
  }

  /** A limit below one is a slot that is in use for that share of the time. */
  private hasSlot(limit: number, call: Call, now: number): boolean {
    const { live, meanMs } = this.traffic;
    // Calls that never end must not keep their slots for good.
    if (now > live.sentAt + this.patienceOf(call))
      return live.inFlight > 0 || limit >= 1 || now >= live.sentAt + meanMs / limit;
    return limit < 1
      ? live.inFlight === 0 && now >= live.sentAt + meanMs / limit
      : live.inFlight + 1 <= limit;
  }

  /** Puts a limit on a pile-up, or opens the circuit if nothing is answered at all. */
  private opensOnPileUp(call: Call, now: number): boolean {
    const { traffic } = this;
    const { breaker, runtime, settings } = this.circuit;
    const ownMs = call.options.timeout || 0;
    const pileUp = this.watch.look(traffic, this.timeoutOf(call), ownMs, runtime.lag, now);
    if (pileUp?.isHang && !settings.failureThreshold && !settings.failureRateThreshold) {
      breaker.trip(UNANSWERED, now);
      return true;
    }
    if (!pileUp || this.limits?.slots.confirmed) return false;
    this.limits ??= new Limits(traffic);
    this.limits.slots.piledUp(pileUp.cleared, now);
    this.limits.piledUpAt = now;
    return false;
  }

  private succeeded(call: AdaptivePermit, ms: number, now: number): void {
    // A nested call may be what holds the others up, as a statement of a transaction with a lock is.
    if (!call.nested) this.answered(call, ms, now);
    const { limits, job } = this;
    if (!limits) return;
    job?.succeeded(call);
    limits.rate.succeeded(call);
    if (this.outage) return;
    const { slots } = limits;
    const timeoutMs = slots.confirmed
      ? this.patienceOf(call.attempt.call)
      : this.timeoutOf(call.attempt.call);
    slots.succeeded(call, ms, timeoutMs, this.traffic.inFlight + (job?.keptFree(now) ?? 0));
  }

  private answered(call: AdaptivePermit, ms: number, now: number): void {
    const { traffic, limits } = this;
    const isLimited = limits?.slots.confirmed === true;
    const hasLeapt =
      ms > 2 * traffic.meanMs && ms > NOISE_MS && traffic.isSilentSince(call.sentAt, now);
    // A queue grows bit by bit, so a leap is the dependency's new speed.
    if (hasLeapt && (!isLimited || traffic.answeredAt < limits.piledUpAt)) {
      traffic.startOver(ms);
      if (isLimited) limits.slots.release();
    }
    traffic.succeeded(call, ms, isLimited, now);
    this.watch.succeeded(call);
    this.clientTimeout?.succeeded(ms);
    if (this.rules.isHung) this.circuit.breaker.close(ANSWERED, now);
  }

  private failed(call: AdaptivePermit, error: unknown, ms: number, now: number): void {
    const kind = failureKindOf(error);
    const { outage } = this;
    if (kind === 'timeout' && !(error instanceof CallTimeoutError)) {
      (this.clientTimeout ??= new ClientTimeout()).timedOut(ms);
    }
    this.job?.failed(error, now);
    if (!this.limitsLiveCalls && !this.traffic.hasJob) return;
    const limits = (this.limits ??= new Limits(this.traffic));
    limits.failed(call, kind, outage !== undefined, now);
    if (kind === 'timeout' && !outage && (call.background || limits.slots.confirmed)) {
      limits.slots.answered(call, ms, this.patienceOf(call.attempt.call), true);
    }
    if (limits.confirmed) this.beginPeriod(now);
  }

  private heldBack({ background, outOfTime }: Ticket, now: number): void {
    this.beginPeriod(now);
    if (!this.period) return;
    this.period.heldAt = now;
    if (!background || outOfTime) this.period.refused++;
  }

  private limit(): Limit | undefined {
    if (this.period) this.review(performance.now());
    return this.period && limitOf(this.limits!);
  }

  private review(now: number): void {
    const { limits, period, job, circuit } = this;
    if (circuit.breaker.closed) limits!.review(now);
    if (!period || limits!.confirmed) return;
    const isAtWork = job && (this.traffic.job.inFlight > 0 || now <= job.activeAt + JOB_ENDS_MS);
    const holdsJob = circuit.queue?.waiters || (isAtWork && now <= period.heldAt + IDLE_MS);
    if (!limits!.trigger || !holdsJob) this.endPeriod('the limit is no longer needed', now);
  }

  private beginPeriod(now: number): void {
    const { limits, circuit } = this;
    if (this.period || !limits?.trigger || !circuit.breaker.closed) return;
    this.period = new LimitedPeriod(now);
    circuit.report(this.period.beginning(limits));
  }

  private endPeriod(reason: string, now: number): void {
    const { period } = this;
    this.period = undefined;
    if (period) this.circuit.report(period.ending(reason, now));
  }
}
