import type { BreakerPermit } from '../breaker/state.js';
import type { Outcome } from '../options/options.js';
import { breakerPermitFor } from './breaker-permit.js';
import type { Attempt, Limiter, Permit, Refusal, Sink, Timed, Wait } from './contracts.js';
import { FULL, isRefusal, OPEN } from './refusal.js';
import { readClock } from './timers.js';

interface Applicant extends Attempt, Timed {
  readonly sink: Sink;
  admitted(now: number): void;
  refused(refusal: Refusal): void;
}

const NO_PERMITS: Permit[] = [];

/** One attempt's way past the breaker and each limiter in turn, and the permits that it holds. */
export class Admission {
  breakerPermit?: BreakerPermit = undefined;
  private readonly limiters: readonly Limiter[];
  /** One for each limiter that has admitted it, until they are released. */
  private permits = NO_PERMITS;
  private recorded = false;
  private stopWaiting?: () => void = undefined;

  constructor(private readonly attempt: Applicant) {
    this.limiters = attempt.call.circuit.limiters;
  }

  /** Whether a limiter wants to know when the work really ends. */
  get holdsSlot(): boolean {
    return this.permits.some((permit) => permit.release !== undefined);
  }

  /** Goes on until the attempt is admitted, is refused or has to wait. */
  proceed(): void {
    const { attempt, limiters } = this;
    const now = readClock();
    let obstacle: Refusal | Wait | undefined = this.breakerPermit
      ? undefined
      : this.askBreaker(now);
    while (!obstacle && this.permits.length < limiters.length) {
      obstacle = this.askLimiter(limiters[this.permits.length]!, now);
    }
    // A listener has heard of a change of state just now, and may have cancelled the call.
    if (attempt.call.cancellation) attempt.withdraw();
    else if (!obstacle) attempt.admitted(now);
    else if (isRefusal(obstacle)) attempt.refused(obstacle);
    else this.wait(obstacle);
  }

  firstItem(): void {
    for (const permit of this.permits) permit.firstItem?.();
    this.attempt.call.circuit.wake();
  }

  /** The breaker hears last, so that its listeners find the limiters up to date. */
  record(outcome: Outcome, error: unknown): void {
    if (this.recorded) return;
    this.recorded = true;
    const { circuit } = this.attempt.call;
    for (const permit of this.permits) permit.record?.(outcome, error);
    circuit.record(this.breakerPermit!, outcome, error, this.attempt);
    circuit.wake();
  }

  /** For an attempt that will not run. */
  refund(): void {
    this.endWait();
    if (this.recorded) return;
    this.recorded = true;
    const { circuit } = this.attempt.call;
    for (const permit of this.permits) permit.refund?.();
    if (!this.breakerPermit) return;
    circuit.refund(this.breakerPermit);
    circuit.wake();
  }

  release(): void {
    const { permits } = this;
    if (permits === NO_PERMITS) return;
    this.permits = NO_PERMITS;
    for (const permit of permits) permit.release?.();
    this.attempt.call.circuit.wake();
  }

  private askBreaker(now: number): Refusal | undefined {
    this.breakerPermit = breakerPermitFor(this.attempt, now);
    return this.breakerPermit ? undefined : OPEN;
  }

  private askLimiter(limiter: Limiter, now: number): Refusal | Wait | undefined {
    const { attempt } = this;
    const answer = limiter.acquire(attempt, now);
    if (typeof answer !== 'function' && !isRefusal(answer)) return this.hold(answer);
    const { enforce } = attempt.call.circuit.settings;
    if (!enforce) return this.hold(limiter.acquireAnyway?.(attempt, now) ?? {});
    if (isRefusal(answer)) return answer;
    if (attempt.sink.optional && !answer.brief) return FULL;
    return (done) =>
      answer((granted) => {
        if (!isRefusal(granted)) this.hold(granted);
        done(attempt.sink.isWanted?.() === false ? FULL : granted);
      });
  }

  private hold(permit: Permit): undefined {
    if (this.permits === NO_PERMITS) this.permits = [permit];
    else this.permits.push(permit);
  }

  private wait(wait: Wait): void {
    const { attempt } = this;
    const { call } = attempt;
    call.track(attempt);
    const stop = wait(call.bind((answer) => this.resume(answer)));
    const leaveQueue = call.enclosing?.nestedCallWaits();
    this.stopWaiting = () => {
      stop();
      leaveQueue?.();
    };
  }

  private resume(answer: Permit | Refusal): void {
    const { attempt } = this;
    const { circuit, work } = attempt.call;
    this.endWait();
    if (isRefusal(answer)) return attempt.refused(answer);
    // The signal's other listeners may run before ours, and free what this was waiting for.
    if (work.signal?.aborted) return attempt.withdraw();
    const stale = circuit.breaker.isCurrent(this.breakerPermit!) ? undefined : this.breakerPermit;
    if (stale) {
      // The circuit has changed its state during the wait, so the breaker is asked again.
      this.breakerPermit = undefined;
      circuit.refund(stale);
    }
    this.proceed();
  }

  private endWait(): void {
    const stop = this.stopWaiting;
    this.stopWaiting = undefined;
    stop?.();
  }
}
