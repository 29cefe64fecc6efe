import type { LimitTrigger, Transition } from '../../breaker/state.js';
import type { CircuitSnapshot } from '../../events/snapshot.js';
import type { Outcome } from '../../options/options.js';
import type {
  Attempt,
  CircuitContext,
  Limit,
  Limiter,
  Permit,
  Refusal,
} from '../../pipeline/contracts.js';
import type { PolicyState } from '../policy.js';
import { Limits } from './limits.js';
import { AdaptiveRules } from './rules.js';
import { LimitedPeriod } from './limited-period.js';
import type { SentCall } from './traffic.js';

/** No attempt ends when a limit lifts for calls that hang, so waiting calls look now and then. */
const ASK_AGAIN_MS = 1000;

/** Other limits are told only once they refuse a call, which after most closings they never do. */
const isRejection = (trigger?: LimitTrigger): boolean =>
  trigger === 'shedding' || trigger === 'throttling';

/** Keeps a closed circuit's calls within its `Limits`, and tells when they come on and lift. */
export class AdaptiveLimiter implements Limiter, PolicyState {
  private readonly limits = new Limits();
  readonly breakerRules = new AdaptiveRules(this.limits);
  private period?: LimitedPeriod;

  constructor(private readonly circuit: CircuitContext) {}

  acquire(attempt: Attempt, now: number): Permit | Refusal {
    const { circuit, limits } = this;
    if (!circuit.breaker.closed || circuit.breaker.override) return {};
    // Refusing it would waste the call that made it, whose slot it shares.
    const { enclosing } = attempt.call;
    const nested = !!enclosing?.nearest((scope) => scope.running && scope.circuit === circuit);
    if (limits.trigger) this.review(now);
    const wait = limits.wait(now, nested, circuit.runtime.lag);
    if (wait > 0) return this.refuse(wait, now);
    const sent = limits.send(now, attempt.call.options.timeout || Infinity);
    // A limit may come on while it runs, and must then know the calls that it makes.
    attempt.scope.needsContext = true;
    return new AdaptivePermit(this, sent, attempt);
  }

  saturated(): boolean {
    return this.limit() !== undefined;
  }

  queuesFor(ms: number): boolean {
    return this.limits.queuesFor(ms, performance.now());
  }

  /** Hears how an attempt that it admitted has ended. */
  ended(sent: SentCall, outcome: Outcome, error: unknown, queuedMs: number): void {
    const { circuit, limits } = this;
    if (!this.enabled) return;
    const now = performance.now();
    const lostMs = queuedMs + circuit.runtime.lag.between(sent.sentAt, now);
    limits.record(sent, outcome, error, Math.max(0, now - sent.sentAt - lostMs), now);
    if (this.period) this.review(now);
    else if (isRejection(limits.trigger) && circuit.breaker.closed) this.begin(now);
  }

  changed(transition: Transition): void {
    const { from, to, trigger, at } = transition;
    this.breakerRules.changed(transition);
    if (to.state !== 'closed') return this.end('the circuit opened', at);
    // Where none of its own calls failed, there is nothing to recover from gently.
    if (trigger !== 'manual')
      return from.incident?.unconfirmed ? undefined : this.limits.restart(at);
    this.limits.clear();
    this.end('it was lifted by hand', at);
  }

  configure(): void {
    if (!this.enabled) this.end('adaptive was switched off', performance.now());
  }

  snapshot(): Partial<CircuitSnapshot> {
    return { limit: this.limit() };
  }

  addTo({ keys }: Partial<CircuitSnapshot>): void {
    keys!.limited = (keys!.limited ?? 0) + Number(this.saturated());
  }

  private get enabled(): boolean {
    return this.circuit.limiters.includes(this);
  }

  private limit(): Limit | undefined {
    if (this.period) this.review(performance.now());
    return this.period?.limit;
  }

  private refuse(wait: number, now: number): Refusal {
    const period = this.period ?? this.begin(now);
    period.refused++;
    if (wait === Infinity) return { reason: 'adaptive', askAgainMs: ASK_AGAIN_MS };
    return { reason: 'adaptive', retryAfterMs: Math.ceil(wait) };
  }

  private review(now: number): void {
    this.limits.expire(now);
    if (!this.limits.trigger) this.end('the limit is of no more use', now);
  }

  private begin(now: number): LimitedPeriod {
    const period = (this.period = new LimitedPeriod(this.limits, now));
    this.circuit.report(period.beginning());
    return period;
  }

  private end(reason: string, now: number): void {
    const { period } = this;
    this.period = undefined;
    if (period) this.circuit.report(period.ending(reason, now));
  }
}

class AdaptivePermit implements Permit {
  private recorded = false;

  constructor(
    private readonly limiter: AdaptiveLimiter,
    private readonly sent: SentCall,
    private readonly attempt: Attempt,
  ) {}

  /** The length of a stream says nothing of a queue, so its first item ends it here. */
  firstItem(): void {
    this.record('success', undefined);
  }

  refund(): void {
    this.record('ignored', undefined);
  }

  record(outcome: Outcome, error: unknown): void {
    if (this.recorded) return;
    this.recorded = true;
    this.limiter.ended(this.sent, outcome, error, this.attempt.scope.queuedMs);
  }
}
