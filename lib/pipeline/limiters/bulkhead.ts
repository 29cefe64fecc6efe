import type { Attempt, Limiter, PipelineCircuit, Refusal, Wait } from '../contracts.js';
import { type Place, Queue } from '../queue.js';
import type { Scope } from '../scope.js';
import { soon } from '../timers.js';

const FULL: Refusal = { reason: 'bulkhead' };

/** An attempt's hold on a slot, which it lends to one of its nested calls at a time. */
interface Hold {
  readonly attempt: Attempt;
  lender?: Hold;
  borrower?: Hold;
  waiters?: Queue<Waiter>;
}

interface Waiter {
  readonly attempt: Attempt;
  /** A nested call waits for this hold too, and takes whichever slot comes first. */
  lender?: Hold;
  place?: Place<Waiter>;
  enter(lender?: Hold): void;
}

/** Slots for calls in flight, and a first-in, first-out queue for the rest. */
export class Bulkhead implements Limiter {
  readonly outlivesPermit = true;
  readonly queue = new Queue<Waiter>();
  active = 0;
  private nestedWaiters = 0;
  private readonly holds = new Map<Scope, Hold>();
  /** Holds whose slot has come back to them. */
  private readonly returned: Hold[] = [];
  private draining = false;

  constructor(private readonly circuit: PipelineCircuit) {}

  get busy(): boolean {
    return this.active > 0;
  }

  acquire(attempt: Attempt): undefined | Refusal | Wait {
    attempt.scope.needsContext = true;
    const lender = this.lenderFor(attempt);
    if (lender && !lender.borrower && !lender.waiters?.size) return this.take(attempt, lender);
    if (this.queue.size === 0 && this.hasRoom()) return this.take(attempt);
    const { bulkhead } = this.circuit.settings;
    // A nested call is never refused, since its enclosing call has been admitted.
    if (lender) return (done) => this.wait(attempt, done);
    if (!bulkhead || this.queue.size - this.nestedWaiters >= bulkhead.maxQueue) return FULL;
    return (done) => this.wait(attempt, done, bulkhead.queueTimeout);
  }

  release({ scope, cancelled }: Attempt): void {
    const { lender, borrower, waiters } = this.holds.get(scope)!;
    this.holds.delete(scope);
    if (borrower) borrower.lender = lender;
    if (lender) lender.borrower = borrower;
    if (!lender && !borrower) this.active--;
    if (lender?.waiters?.size) this.returned.push(lender);
    while (waiters?.first) this.seekLender(waiters.first.item);
    // Whoever cancelled this call may be about to cancel those in the queue.
    if (cancelled && this.queue.size > 0) soon(() => this.drain());
    else this.drain();
  }

  configure(): void {
    this.drain();
  }

  private take(attempt: Attempt, lender?: Hold): undefined {
    const hold: Hold = { attempt, lender, borrower: undefined, waiters: undefined };
    this.holds.set(attempt.scope, hold);
    if (lender) lender.borrower = hold;
    else this.active++;
  }

  private lenderFor({ call }: Attempt): Hold | undefined {
    const scope = call.enclosing?.nearest((each) => this.holds.has(each));
    let hold = scope && this.holds.get(scope);
    // A call made for a stream's item cannot wait for that stream to end, so the stream lends on.
    while (hold?.borrower?.attempt.answered && !hold.borrower.attempt.cancelled)
      hold = hold.borrower;
    return hold;
  }

  private wait(attempt: Attempt, done: (refusal?: Refusal) => void, ms?: number): () => void {
    const nested = ms === undefined;
    const leave = (): void => {
      clearTimeout(timer);
      this.queue.remove(place);
      waiter.lender?.waiters!.remove(waiter.place);
      if (nested) this.nestedWaiters--;
    };
    const waiter: Waiter = {
      attempt,
      enter: (lender) => {
        leave();
        this.take(attempt, lender);
        done();
      },
    };
    const place = this.queue.push(waiter);
    const timer = nested ? undefined : setTimeout(() => (leave(), done(FULL)), ms);
    if (nested) this.nestedWaiters++;
    this.seekLender(waiter);
    return leave;
  }

  private seekLender(waiter: Waiter): void {
    waiter.lender?.waiters!.remove(waiter.place);
    const lender = (waiter.lender = this.lenderFor(waiter.attempt));
    if (!lender) return;
    waiter.place = (lender.waiters ??= new Queue()).push(waiter);
    if (!lender.borrower) this.returned.push(lender);
  }

  /** A loop, not recursion: a long queue of calls that end at once must not fill the stack. */
  private drain(): void {
    if (this.draining) return;
    this.draining = true;
    for (;;) {
      const lender = this.returned.pop();
      if (lender && !lender.borrower) lender.waiters!.first?.item.enter(lender);
      else if (lender) continue;
      else if (this.queue.first && this.hasRoom()) this.queue.first.item.enter();
      else break;
    }
    this.draining = false;
  }

  private hasRoom(): boolean {
    const { bulkhead, enforce } = this.circuit.settings;
    return !bulkhead || !enforce || this.active < bulkhead.maxConcurrent;
  }
}
