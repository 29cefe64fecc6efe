import type { BreakerPermit } from '../breaker/state.js';
import type { Outcome } from '../options/options.js';
import { breakerPermitFor } from './breaker-permit.js';
import type { Attempt, Call, Permit, Refusal, Sink, Timed } from './contracts.js';
import { queueOf } from './queue/queue.js';
import { type Applicant, Waiter } from './queue/waiter.js';
import { FULL, OPEN } from './refusal.js';
import { readClock } from './timers.js';

interface Candidate extends Attempt, Timed {
  readonly sink: Sink;
  admitted(now: number): void;
  refused(refusal: Refusal): void;
}

const NO_PERMITS: Permit[] = [];

/**
 * One attempt's way in, and the permits that it holds. It takes a permit from the breaker and from
 * every resource, or from none of them, so it holds nothing while it waits.
 */
export class Admission implements Applicant {
  breakerPermit?: BreakerPermit = undefined;
  outOfTime = false;
  waiting = false;
  private permits = NO_PERMITS;
  private recorded = false;
  /** A background call has it from the start, which fixes its place in the order of arrival. */
  private waiter?: Waiter = undefined;
  private leaveEnclosing?: () => void = undefined;

  readonly call: Call;

  constructor(readonly attempt: Candidate) {
    this.call = attempt.call;
  }

  get background(): boolean {
    return this.call.background;
  }

  get patient(): boolean {
    return this.background && !this.outOfTime && !this.attempt.sink.optional;
  }

  get nested(): boolean {
    const { circuit, enclosing } = this.call;
    if (!enclosing) return false;
    return enclosing.nearest((scope) => scope.circuit === circuit && scope.live) !== undefined;
  }

  /** Whether a resource wants to know when the work really ends. */
  get holdsSlot(): boolean {
    return this.permits.some((permit) => permit.release !== undefined);
  }

  arrive(): void {
    const { call, sink } = this.attempt;
    const now = readClock();
    if (!call.background || sink.optional) return this.ask(now);
    const waiter = (this.waiter = new Waiter(this, now));
    this.outOfTime = call.waitLeft <= 0;
    const ahead = this.patient && call.circuit.queue && queueOf(call.circuit).refusalAhead(waiter);
    if (ahead) this.turnedAway(ahead, now);
    else this.ask(now);
  }

  askAgain(): void {
    // The signal's other listeners may run before ours, and free what this was waiting for.
    if (this.call.work.signal?.aborted) this.stopWaiting();
    else this.call.inContext(() => this.ask(readClock()));
  }

  firstItem(): void {
    for (const permit of this.permits) permit.firstItem?.();
    this.call.circuit.queue?.wake();
  }

  /** The breaker hears last, so that its listeners find the resources up to date. */
  record(outcome: Outcome, error: unknown): void {
    if (this.recorded) return;
    const { circuit } = this.call;
    this.recorded = true;
    circuit.running--;
    for (const permit of this.permits) permit.record?.(outcome, error);
    circuit.record(this.breakerPermit!, outcome, error, this.attempt);
    circuit.queue?.attemptEnded();
  }

  /** For an attempt that will not run. */
  refund(): void {
    const { circuit, background } = this.call;
    this.stopWaiting();
    if (this.recorded) return;
    this.recorded = true;
    if (this.attempt.number > 0) circuit.running--;
    this.giveBack();
    if (background) for (const resource of circuit.resources) resource.gaveUp?.();
  }

  release(): void {
    const { permits } = this;
    if (permits === NO_PERMITS) return;
    this.permits = NO_PERMITS;
    for (const permit of permits) permit.release?.();
    const { queue } = this.call.circuit;
    // Whoever cancelled this call may be about to cancel those in the queue.
    if (!this.attempt.cancelled) queue?.handOn();
    queue?.wake();
  }

  /** A dry run refuses nothing, but still paces the calls that can wait. */
  private get heedsLimits(): boolean {
    return this.call.circuit.settings.enforce || this.patient;
  }

  private ask(now: number): void {
    const { attempt } = this;
    // Probes are scarce, so a waiter takes one only if it can go.
    const wouldProbe = this.background && attempt.call.circuit.breaker.untilNextProbe(now) === 0;
    const noRoom = wouldProbe && this.heedsLimits && this.refusalByResources(now);
    if (noRoom) return this.turnedAway(noRoom, now);
    this.breakerPermit = breakerPermitFor(this, now);
    const refusal = this.breakerPermit ? this.takePermits(now) : OPEN;
    // A listener has heard of a change of state just now, and may have cancelled the call.
    if (attempt.call.cancellation) return this.cancelled();
    if (refusal) return this.turnedAway(refusal, now);
    const last = this.permits.at(-1);
    if (last?.confirm) this.awaitConfirmation(last);
    else this.admit(now);
  }

  private refusalByResources(now: number): Refusal | undefined {
    for (const resource of this.call.circuit.resources) {
      const refusal = resource.roomFor(this, now);
      if (refusal) return refusal;
    }
    return undefined;
  }

  private takePermits(now: number): Refusal | undefined {
    const { resources } = this.call.circuit;
    if (resources.length === 0) return undefined;
    const { heedsLimits } = this;
    const refusal = heedsLimits ? this.refusalByResources(now) : undefined;
    if (refusal) return refusal;
    for (const resource of resources) {
      const beyondLimit = !heedsLimits && resource.roomFor(this, now) !== undefined;
      const permit = resource.take(this, now, beyondLimit);
      if (this.permits === NO_PERMITS) this.permits = [permit];
      else this.permits.push(permit);
    }
    return undefined;
  }

  private admit(now: number): void {
    if (this.waiting) this.stopWaiting();
    this.call.circuit.running++;
    this.attempt.admitted(now);
  }

  private turnedAway(refusal: Refusal, now: number): void {
    const { attempt, call } = this;
    this.giveBack();
    const mayWait = !attempt.sink.optional && !refusal.error && (call.background || refusal.terms);
    if (!mayWait) return attempt.refused(refusal);
    this.startWaiting();
    const final = queueOf(call.circuit).hold((this.waiter ??= new Waiter(this, now)), refusal, now);
    if (!final) return;
    if (call.circuit.settings.enforce || !this.patient) return attempt.refused(final);
    this.outOfTime = true;
    this.ask(now);
  }

  /** It keeps its permits for the round trip, and lets the next in line ask meanwhile. */
  private awaitConfirmation(permit: Permit): void {
    const { call, waiter } = this;
    if (!this.heedsLimits) {
      permit.confirm!(() => {});
      return this.admit(readClock());
    }
    this.startWaiting();
    if (waiter?.line) queueOf(call.circuit).remove(waiter);
    permit.confirm!(call.bind((refusal) => this.confirmed(refusal)));
  }

  private confirmed(refusal: Refusal | undefined): void {
    const { attempt } = this;
    const now = readClock();
    if (refusal) return this.turnedAway(refusal, now);
    if (attempt.sink.optional?.isWanted() === false) return attempt.refused(FULL);
    if (!this.call.circuit.breaker.isCurrent(this.breakerPermit!)) {
      // The circuit has changed its state meanwhile, so the breaker is asked again.
      this.returnBreakerPermit();
      this.breakerPermit = breakerPermitFor(this, now);
    }
    if (attempt.call.cancellation) this.cancelled();
    else if (this.breakerPermit) this.admit(now);
    else this.turnedAway(OPEN, now);
  }

  private cancelled(): void {
    this.giveBack();
    this.attempt.cancel(this.call.cancellation!);
  }

  private giveBack(): void {
    if (!this.breakerPermit && this.permits === NO_PERMITS) return;
    if (this.breakerPermit) this.returnBreakerPermit();
    for (const permit of this.permits) permit.refund?.();
    this.release();
    // Another may have the probe's place, unless this one had only just taken it.
    if (this.attempt.number > 0) this.call.circuit.queue?.wake();
  }

  private returnBreakerPermit(): void {
    this.call.circuit.breaker.record(this.breakerPermit!, 'ignored', false, undefined, readClock);
    this.breakerPermit = undefined;
  }

  private startWaiting(): void {
    if (this.waiting) return;
    const { call } = this;
    this.waiting = true;
    call.keepContext();
    call.track(this.attempt);
    this.leaveEnclosing = call.enclosing?.nestedCallWaits();
  }

  private stopWaiting(): void {
    const { call, waiter, leaveEnclosing } = this;
    if (!waiter && !leaveEnclosing) return;
    this.waiter = this.leaveEnclosing = undefined;
    if (waiter?.line) queueOf(call.circuit).remove(waiter);
    if (waiter?.usedMaxWait) call.waitLeft = waiter.deadline - performance.now();
    leaveEnclosing?.();
  }
}
