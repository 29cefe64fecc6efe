import type { Cause, Transition } from '../../breaker/state.js';
import { failureKindOf } from '../../classify/classify.js';
import { CallTimeoutError } from '../../errors.js';
import type { CircuitSnapshot } from '../../types/snapshot.js';
import type { Outcome } from '../../options/options.js';
import { flag } from '../../options/values.js';
import type {
  Call,
  CircuitContext,
  Permit,
  Refusal,
  Resource,
  Ticket,
} from '../../pipeline/contracts.js';
import { OPEN } from '../../pipeline/refusal.js';
import { readClock } from '../../pipeline/timers.js';
import { definePolicy, type PolicyState } from '../policy.js';
import { Limits, outageOf } from './limits.js';
import { canWait, SentCall } from './sent-call.js';
import { PileUpWatch } from './pile-up.js';
import { AdaptiveRules, namesRule } from './rules.js';
import { IDLE_MS, Traffic } from './traffic.js';

/** Its default is `false` for a user who names a classic rule, which the settings work out. */
const options = { adaptive: { level: 'circuit', schema: flag(), default: true } } as const;

const UNANSWERED: Cause = { trigger: 'unanswered', reason: 'calls are not being answered' };
const ANSWERED: Cause = { trigger: 'probe', reason: 'an answer came' };

/**
 * Follows a key's calls, and keeps them within what the dependency can take. A healthy key has only
 * its traffic and the watch for a pile-up. On a classic circuit, it only paces the calls that can wait.
 */
class AdaptiveLimiter implements Resource, PolicyState {
  traffic = new Traffic();
  /** Made at the first failure, pile-up or job. */
  limits?: Limits = undefined;
  private watch = new PileUpWatch();
  private readonly rules = new AdaptiveRules(this);

  constructor(private readonly circuit: CircuitContext<typeof options>) {}

  get breakerRules(): AdaptiveRules | undefined {
    return this.circuit.settings.adaptive ? this.rules : undefined;
  }

  get paces(): boolean {
    return true;
  }

  roomFor(ticket: Ticket, now: number): Refusal | undefined {
    // Only a test's fake clock steps back, and all that has been learned is in its times.
    if (now < this.traffic.sentAt - IDLE_MS) this.startOver();
    // Refusing a nested call would waste the call that made it, for which the others may be waiting.
    if (ticket.nested) return undefined;
    const refusal = ticket.background ? this.needLimits().roomInJob(ticket, now) : undefined;
    if (refusal || canWait(ticket)) return refusal;
    if (outageOf(this.circuit) || !this.limitsLiveCalls) return undefined;
    if (now >= this.watch.nextLookAt && this.opensOnPileUp(ticket.call, now)) return OPEN;
    return this.limits?.roomForLive(ticket, now);
  }

  take(ticket: Ticket, now: number, beyondLimit: boolean): Permit {
    // A limit may come on while it runs, and must then know the calls that it makes.
    ticket.attempt.scope.needsContext = true;
    if (beyondLimit) return {};
    const permit = new SentCall(this, ticket, this.traffic, now);
    this.limits?.sent(permit);
    return permit;
  }

  saturated(): boolean {
    this.limits?.review(performance.now());
    return this.limitsLiveCalls && this.limits?.confirmed === true;
  }

  /** Hears how an attempt that it admitted has ended. */
  ended(call: SentCall, outcome: Outcome, error: unknown): void {
    const now = readClock();
    const elapsedMs = now - call.sentAt - call.attempt.scope.queuedMs;
    // Taken out, our own stalls would hide from a job the queue that grew meanwhile.
    const stalledMs = call.background ? 0 : this.circuit.runtime.lag.between(call.sentAt, now);
    const ms = Math.max(0, elapsedMs - stalledMs);
    // A timeout is a reason for a job to send less, also where it is not the dependency's fault.
    const hasFailed =
      outcome === 'failure' || (call.background && error instanceof CallTimeoutError);
    if (outcome === 'success') this.succeeded(call, ms, now);
    call.flow.ended(call.position, now);
    if (hasFailed) this.failed(call, error, ms, now);
    this.limits?.review(now);
  }

  changed(transition: Transition): void {
    const { to, byOperator } = transition;
    this.rules.changed(transition);
    if (to.state === 'closed') this.watch.forget();
    if (to.state === 'closed' && byOperator) this.lift('an operator lifted it');
    else this.limits?.changed(transition);
  }

  configure(): void {
    if (!this.circuit.resources.includes(this)) this.lift('adaptive was switched off');
  }

  snapshot(): Partial<CircuitSnapshot> {
    return { limit: this.limits?.shown() };
  }

  private get limitsLiveCalls(): boolean {
    return this.circuit.settings.adaptive && !this.circuit.breaker.override;
  }

  private needLimits(): Limits {
    return (this.limits ??= new Limits(this.circuit, this.traffic));
  }

  private lift(reason: string): void {
    const { limits } = this;
    this.limits = undefined;
    limits?.report.end(reason);
  }

  private startOver(): void {
    this.lift('the clock has changed');
    this.traffic = new Traffic();
    this.watch = new PileUpWatch();
  }

  /** Puts a limit on a pile-up, or opens the circuit if nothing is answered at all. */
  private opensOnPileUp(call: Call, now: number): boolean {
    const { breaker, runtime, settings } = this.circuit;
    const pileUp = this.watch.look(this.traffic, call.options.timeout || 0, runtime.lag, now);
    const opens = pileUp?.isHang === true && !namesRule(settings);
    if (opens) breaker.trip(UNANSWERED, now);
    else if (pileUp) this.needLimits().slots.piledUp(pileUp.cleared, now);
    return opens;
  }

  private succeeded(call: SentCall, ms: number, now: number): void {
    const { traffic, limits } = this;
    // A nested call may be what holds the others up, as a statement of a transaction with a lock is.
    if (!call.nested) {
      // A queue grows bit by bit, so a leap is the dependency's new speed.
      const hasLeapt = traffic.isLeap(call.sentAt, ms, now) && (limits?.slots.takesLeap() ?? true);
      if (hasLeapt) traffic.startOver(ms);
      traffic.succeeded(call, ms, limits?.slots.confirmed === true, now);
      this.watch.succeeded(call.serial);
      if (this.rules.isHung) this.circuit.breaker.close(ANSWERED, now);
    }
    limits?.succeeded(call, ms, now);
  }

  private failed(call: SentCall, error: unknown, ms: number, now: number): void {
    const kind = failureKindOf(error);
    if (kind === 'timeout') this.watch.timedOut();
    if (kind === 'timeout' && !(error instanceof CallTimeoutError)) this.traffic.clientTimedOut(ms);
    const isOfUse = call.background || this.limitsLiveCalls || this.limits;
    if (isOfUse) this.needLimits().failed(call, error, kind, ms, now);
  }
}

/** Finds out how much the dependency can take. It also decides when to open and to probe. */
export const adaptive = definePolicy({ options, enabledBy: 'adaptive', resource: AdaptiveLimiter });
