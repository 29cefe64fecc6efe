import { AsyncResource } from 'node:async_hooks';
import { Attempt } from './attempt.js';
import type { Gate } from './gate.js';

/** The way in: an attempt needs a permit, then a lease if it is a probe, then a slot. */
export abstract class Admission {
  protected readonly enclosing = Attempt.current();
  protected attempt?: Attempt;
  /** Ends a wait for a slot, or between attempts. */
  protected stopWaiting?: () => void;
  private scope?: AsyncResource;

  constructor(protected readonly gate: Gate) {}

  protected abstract admitted(attempt: Attempt, now: number): void;
  protected abstract refused(reason: 'open' | 'bulkhead'): void;

  protected admit(attempt: Attempt): void {
    const { gate } = this;
    const now = performance.now();
    const permit = gate.breaker.admit(now, this.enclosing?.probeOn(gate));
    attempt.permit = permit;
    // A listener has heard of a change of state just now, and may have cancelled the call.
    if (attempt.settled) return this.withdraw(attempt);
    if (!permit) return this.refuse(attempt, 'open');

    const lease = !permit.probe || gate.lease(permit);
    if (lease === true) return this.takeSlot(attempt, now);
    if (lease === false) return this.refuse(attempt, 'open');
    void lease.then((granted) => {
      if (attempt.settled) return;
      if (granted) this.resume(attempt);
      else this.refuse(attempt, 'open');
    });
  }

  /** Hands back all that an attempt holds, and counts nothing. */
  protected withdraw(attempt: Attempt): void {
    attempt.settle();
    if (attempt.permit) this.gate.release(attempt.permit);
    attempt.freeSlot();
  }

  /** Remembers the caller's async context, for steps that another call's end may set off. */
  protected keepScope(): void {
    this.scope ??= new AsyncResource('CircuitBreakerCall');
  }

  protected inScope(step: () => void): void {
    if (this.scope) this.scope.runInAsyncScope(step);
    else step();
  }

  private takeSlot(attempt: Attempt, now: number): void {
    const { bulkhead } = this.gate;
    if (bulkhead && !attempt.slot && !this.enclosing?.holdsSlotOn(this.gate)) {
      if (!bulkhead.acquire()) {
        this.keepScope();
        this.stopWaiting = bulkhead.wait(
          () => {
            attempt.slot = bulkhead;
            this.inScope(() => this.resume(attempt));
          },
          () => this.refuse(attempt, 'bulkhead'),
        );
        return;
      }
      attempt.slot = bulkhead;
    }
    this.admitted(attempt, now);
  }

  /** After a wait, the permit holds only if the circuit has not changed meanwhile. */
  private resume(attempt: Attempt): void {
    if (this.gate.breaker.isCurrent(attempt.permit!)) {
      return this.takeSlot(attempt, performance.now());
    }
    this.gate.release(attempt.permit!);
    this.admit(attempt);
  }

  private refuse(attempt: Attempt, reason: 'open' | 'bulkhead'): void {
    this.withdraw(attempt);
    this.refused(reason);
  }
}
