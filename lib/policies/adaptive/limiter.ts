import type { CountedCall, LimitTrigger, Transition } from '../../breaker/state.js';
import type { CircuitSnapshot } from '../../events/snapshot.js';
import type { Outcome } from '../../options/options.js';
import type {
  CircuitContext,
  Limit,
  Permit,
  Refusal,
  Resource,
  Ticket,
} from '../../pipeline/contracts.js';
import { readClock } from '../../pipeline/timers.js';
import type { PolicyState } from '../policy.js';
import { JobPacer } from './jobs/job-pacer.js';
import { JobProbing } from './jobs/job-probing.js';
import { LimitedPeriod, limitOf } from './limited-period.js';
import { Limits } from './limits.js';
import { AdaptivePermit } from './permit.js';
import { AdaptiveRules } from './rules.js';

/** No attempt ends when a limit lifts for calls that hang, so waiting calls look now and then. */
const ASK_AGAIN_MS = 1000;

/** Other limits are told only once they hold a call back, which after most closings they never do. */
const isRejection = (trigger?: LimitTrigger): boolean =>
  trigger === 'shedding' || trigger === 'throttling';

/**
 * Keeps a closed circuit's calls within what its dependency can take, and tells when limits come on
 * and lift. `Limits` does that for calls that cannot wait, and `JobPacer` for those that can.
 */
export class AdaptiveLimiter extends AdaptiveRules implements Resource, PolicyState {
  private readonly limits = new Limits();
  private job?: JobPacer = undefined;
  private period?: LimitedPeriod = undefined;

  constructor(private readonly circuit: CircuitContext) {
    super();
  }

  get breakerRules(): AdaptiveRules {
    return this;
  }

  get paces(): boolean {
    return true;
  }

  roomFor(ticket: Ticket, now: number): Refusal | undefined {
    const { circuit, limits } = this;
    const { nested } = ticket;
    if (limits.trigger || this.job) this.review(now);
    // Refusing a nested call would waste the call that made it, whose slot it shares.
    if (ticket.background && !nested) return this.roomInJob(ticket, now);
    if (!this.limitsLiveCalls) return undefined;
    const wait = limits.wait(now, nested, circuit.runtime.lag);
    return wait > 0 ? this.refuse(wait, ticket, now) : undefined;
  }

  take(ticket: Ticket, now: number, beyondLimit: boolean): Permit {
    const { attempt, call } = ticket;
    const timeoutMs = call.options.timeout || Infinity;
    // A limit may come on while it runs, and must then know the calls that it makes.
    attempt.scope.needsContext = true;
    if (beyondLimit) return {};
    if (ticket.background && !ticket.nested) return this.takeInJob(ticket, timeoutMs, now);
    if (!this.limitsLiveCalls) return {};
    const sent = this.limits.send(now, timeoutMs);
    this.job?.otherSent(now);
    return new AdaptivePermit(this, attempt, sent);
  }

  saturated(): boolean {
    return this.limit() !== undefined && this.limits.trigger !== undefined;
  }

  /** Hears how an attempt that it admitted has ended. */
  ended(permit: AdaptivePermit, outcome: Outcome, error: unknown): void {
    const { circuit, limits } = this;
    const { sent, job, attempt } = permit;
    if (!this.enabled) return;
    const now = readClock();
    const elapsedMs = Math.max(0, now - sent.sentAt - attempt.scope.queuedMs);
    if (job) {
      // Stalls of our own are left in. Taken out, they would hide a queue that grew meanwhile.
      job.record(permit, outcome, error, elapsedMs, now);
    } else {
      const ms = Math.max(0, elapsedMs - circuit.runtime.lag.between(sent.sentAt, now));
      // The job gives way first, so that the calls which cannot wait need not be limited.
      const jobGivesWay = this.job?.recordOther(sent, outcome, error, now);
      limits.record(sent, jobGivesWay ? 'ignored' : outcome, error, ms, now);
    }
    if (this.period) this.review(now);
    else if (isRejection(limits.trigger) && circuit.breaker.closed) this.begin(now);
  }

  protected dealsWith({ permit, error }: CountedCall): boolean {
    const { issuedAt } = permit;
    return this.limits.dealsWith(issuedAt) || !!this.job?.dealsWith(issuedAt, error);
  }

  protected isBadItem({ error }: CountedCall): boolean {
    return error !== undefined && error === this.job?.badItemError;
  }

  longestProbeGap(outageMs: number): number {
    return this.job ? this.circuit.stateOf(JobProbing).longestGap(outageMs) : Infinity;
  }

  override changed(transition: Transition): void {
    const { from, to, trigger, at } = transition;
    super.changed(transition);
    if (to.state !== 'closed') return this.end('the circuit opened', at);
    if (trigger === 'manual') {
      this.limits.clear();
      this.job = undefined;
      this.end('it was lifted by hand', at);
    } else if (!from.incident?.unconfirmed) {
      // Only where its own calls have just failed is there something to recover from gently.
      this.limits.restart(at);
      this.job?.restart(at);
    }
  }

  configure(): void {
    if (!this.enabled) this.end('adaptive was switched off', performance.now());
  }

  snapshot(): Partial<CircuitSnapshot> {
    return { limit: this.limit() };
  }

  addTo({ keys }: Partial<CircuitSnapshot>): void {
    keys!.limited = (keys!.limited ?? 0) + Number(this.limit() !== undefined);
  }

  private get enabled(): boolean {
    return this.circuit.resources.includes(this);
  }

  private get limitsLiveCalls(): boolean {
    const { breaker } = this.circuit;
    return breaker.closed && !breaker.override;
  }

  /** Whether the probe schedule paces it, and not the job. */
  private isScheduled({ probe }: Ticket, now: number): boolean {
    return probe && !this.circuit.breaker.phaseAt(now).incident?.unconfirmed;
  }

  private roomInJob(ticket: Ticket, now: number): Refusal | undefined {
    const job = (this.job ??= new JobPacer(now));
    if (this.isScheduled(ticket, now)) return undefined;
    const wait = job.wait(now, ticket.outOfTime) || this.limits.waitForSpare(now, job.inFlight);
    if (wait <= 0) return undefined;
    const refusal = this.refuse(wait, ticket, now);
    const isGuess = wait < Infinity && job.pause(now) === 0;
    return isGuess ? { reason: 'adaptive', askAgainMs: Math.ceil(wait) } : refusal;
  }

  private takeInJob(ticket: Ticket, timeoutMs: number, now: number): Permit {
    const job = (this.job ??= new JobPacer(now));
    if (this.isScheduled(ticket, now)) {
      this.circuit.stateOf(JobProbing).probeSent(ticket.call);
      return {};
    }
    this.limits.takeSpare();
    return new AdaptivePermit(this, ticket.attempt, job.send(now, timeoutMs), job);
  }

  private limit(): Limit | undefined {
    const now = performance.now();
    if (this.period) this.review(now);
    return this.period && this.presentLimit(now);
  }

  private presentLimit(now: number): Limit {
    const { limits, job } = this;
    return limitOf(
      Math.min(limits.concurrency, job?.concurrency ?? Infinity),
      Math.min(limits.rate, job?.rate(now) ?? Infinity),
    );
  }

  private refuse(wait: number, { background, outOfTime }: Ticket, now: number): Refusal {
    const { limits, job, circuit } = this;
    // Slow start is no limit, and says nothing about the dependency.
    const limited = background ? (job?.trigger ?? limits.limitsRequests) : true;
    if (limited && !this.period && circuit.breaker.closed) this.begin(now);
    if (this.period && (!background || outOfTime)) this.period.refused++;
    if (wait < Infinity) return { reason: 'adaptive', retryAfterMs: Math.ceil(wait) };
    return { reason: 'adaptive', askAgainMs: ASK_AGAIN_MS };
  }

  private review(now: number): void {
    this.limits.expire(now);
    this.job?.liftUnusedLimits(now);
    if (this.circuit.breaker.closed && this.job?.isOver(now)) this.job = undefined;
    if (!this.limits.trigger && !this.job?.trigger) this.end('the limit is of no more use', now);
  }

  private begin(now: number): void {
    const trigger = this.job?.trigger ?? this.limits.trigger;
    if (!trigger) return;
    this.period = new LimitedPeriod(now);
    this.circuit.report(
      this.period.beginning(trigger, this.presentLimit(now), !!this.job?.trigger),
    );
  }

  private end(reason: string, now: number): void {
    const { period } = this;
    this.period = undefined;
    if (period) this.circuit.report(period.ending(reason, now));
  }
}
