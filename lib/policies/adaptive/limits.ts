import type { Incident, Transition } from '../../breaker/state.js';
import type { FailureKind } from '../../classify/classify.js';
import type { CircuitContext, Limit, Refusal, Ticket } from '../../pipeline/contracts.js';
import { ConcurrencyEstimator } from './concurrency-estimator.js';
import { Job } from './job.js';
import { LimitReport } from './limit-report.js';
import { RateEstimator } from './rate-estimator.js';
import type { SentCall } from './sent-call.js';
import type { Traffic } from './traffic.js';

const NO_SLOT: Refusal = { reason: 'adaptive' };

/** Present while only probes are sent, which say nothing about how many calls may be in flight. */
export function outageOf({ breaker }: CircuitContext): Incident | undefined {
  const { incident } = breaker.phase;
  return incident?.unconfirmed ? undefined : incident;
}

/** A key's two estimators: which of them hears of what, and which calls keep to them. */
export class Limits {
  readonly slots: ConcurrencyEstimator;
  readonly rate: RateEstimator;
  readonly report: LimitReport;
  job?: Job = undefined;

  constructor(
    private readonly circuit: CircuitContext,
    private readonly traffic: Traffic,
  ) {
    this.slots = new ConcurrencyEstimator(traffic);
    this.rate = new RateEstimator(traffic);
    this.report = new LimitReport(circuit, this.slots, this.rate);
  }

  /** Whether live calls keep to a limit. */
  get confirmed(): boolean {
    return this.slots.confirmed || this.rate.confirmed;
  }

  roomInJob(ticket: Ticket, now: number): Refusal | undefined {
    this.review(now);
    this.job ??= new Job(this.circuit, this.traffic, this.slots, this.rate);
    const refusal = this.job.roomFor(ticket, outageOf(this.circuit), now);
    if (refusal?.reason === 'adaptive') this.report.heldBack(ticket.outOfTime, now);
    return refusal;
  }

  roomForLive({ call }: Ticket, now: number): Refusal | undefined {
    const { slots, rate } = this;
    this.review(now);
    const isFull = slots.confirmed && !this.hasSlot(call.options.timeout || 0, now);
    const ms = rate.confirmed && !isFull ? rate.roomIn(false, now) : 0;
    if (!isFull && ms === 0) return undefined;
    (isFull ? slots : rate).needed(now + ms);
    this.report.heldBack(true, now);
    return isFull ? NO_SLOT : { reason: 'adaptive', retryAfterMs: Math.ceil(ms) };
  }

  sent(call: SentCall): void {
    if (!outageOf(this.circuit)) this.slots.sent(call);
    this.rate.sent(call);
    this.job?.sent(call);
  }

  succeeded(call: SentCall, ms: number, now: number): void {
    this.job?.succeeded(call, now);
    this.rate.succeeded(call);
    if (!outageOf(this.circuit)) this.slots.succeeded(call, ms, this.job?.keptFree(now) ?? 0);
  }

  failed(call: SentCall, error: unknown, kind: FailureKind, ms: number, now: number): void {
    const { slots, rate } = this;
    const outage = outageOf(this.circuit);
    this.job?.failed(call, error, now);
    // An error that no rule knows may be a caller's own, so only a job slows down for it. And a
    // dependency that answers 429 when it has had too much turns live calls away for other reasons.
    const mayBeLoad = call.background || (kind === 'failure' && rate.limit === Infinity);
    if (kind === 'throttled') rate.rejected(call, now);
    else if (mayBeLoad && !outage && !this.job?.hasOnlyBadItems) slots.rejected(call, now);
    if (kind === 'timeout' && !outage) slots.timedOut(call, ms, now);
    if (this.confirmed) this.report.begin(now);
  }

  changed({ to, byOperator }: Transition): void {
    if (byOperator) this.job?.hurry();
    if (to.state === 'closed') this.slots.restart();
    else this.report.end('the circuit has opened instead');
  }

  /** Lifts what is no longer needed. */
  review(now: number): void {
    if (!this.circuit.breaker.closed) return;
    this.slots.review(now);
    this.rate.review(now);
    if (this.report.isOn && !this.confirmed)
      this.report.reviewJob(this.job?.isAtWork(now) === true, now);
  }

  /** The limit, as operators see it. */
  shown(): Limit | undefined {
    this.review(performance.now());
    return this.report.isOn ? this.report.limit : undefined;
  }

  /** A limit below one is a slot that is in use for that share of the time. */
  private hasSlot(timeoutMs: number, now: number): boolean {
    const { limit } = this.slots;
    const { live, meanMs } = this.traffic;
    // Calls that never end must not keep their slots for good.
    const inFlight = now > live.sentAt + this.traffic.patience(timeoutMs) ? 0 : live.inFlight;
    return limit < 1
      ? inFlight === 0 && now >= live.sentAt + meanMs / limit
      : inFlight + 1 <= limit;
  }
}
