import type { CircuitSnapshot } from '../../events/snapshot.js';
import type {
  Attempt,
  CircuitContext,
  Limiter,
  Permit,
  Refusal,
  Wait,
} from '../../pipeline/contracts.js';
import { type QueueNode, LinkedQueue } from '../../pipeline/linked-queue.js';
import { FULL } from '../../pipeline/refusal.js';
import type { Scope } from '../../pipeline/scope.js';
import { microtask } from '../../pipeline/timers.js';
import type { PolicyState } from '../policy.js';
import { LiveSlots } from './live-slots.js';
import type { options } from './options.js';

/** An attempt's use of a slot. The uses of one slot make a chain, from lender to borrower. */
interface Hold extends Permit {
  readonly attempt: Attempt;
  lender?: Hold;
  borrower?: Hold;
  /** The nested calls that wait to borrow it. */
  waiters?: LinkedQueue<Waiter>;
  /** Whether a nested call took this slot for itself, beside the one that it could have borrowed. */
  readonly extra: boolean;
  /** When a call that cannot wait took it, if slots are being kept for those. */
  readonly liveSince: number | undefined;
}

interface Waiter {
  readonly attempt: Attempt;
  /** A nested call waits for this hold too, and takes whichever slot comes first. */
  lender?: Hold;
  atLender?: QueueNode<Waiter>;
  timer?: NodeJS.Timeout;
  enter(lender?: Hold): void;
  giveUp(): void;
}

/**
 * A semaphore with a first-in, first-out queue. A call that is nested in another on the same
 * circuit could wait for ever for the slot that the outer call holds, so it borrows that slot.
 * Its siblings take turns at it, and use other slots only while no other call wants them.
 */
export class Bulkhead implements Limiter, PolicyState {
  private readonly queue = new LinkedQueue<Waiter>();
  private readonly nestedQueue = new LinkedQueue<Waiter>();
  private active = 0;
  private extras = 0;
  private readonly holds = new Map<Scope, Hold>();
  /** Holds whose slot has come back to them. */
  private readonly returned: Hold[] = [];
  private draining = false;
  /** Made by the first call that can wait, since only those leave slots free. */
  private live?: LiveSlots = undefined;

  constructor(private readonly circuit: CircuitContext<typeof options>) {}

  get busy(): boolean {
    return this.active > 0;
  }

  acquire(attempt: Attempt, now: number): Permit | Refusal | Wait {
    const { bulkhead } = this.circuit.settings;
    const { canWait, outOfTime } = attempt.call;
    attempt.scope.needsContext = true;
    const lender = this.lenderFor(attempt);
    if (lender || !bulkhead) return this.request(attempt, lender);
    if (!canWait) {
      this.live?.arrived(!this.hasRoom(), now, bulkhead.maxConcurrent);
      return this.request(attempt);
    }
    // A backlog would take each slot as it comes free, so it leaves some to calls that cannot wait.
    const live = (this.live ??= new LiveSlots());
    const kept = Math.min(live.slots(now), bulkhead.maxConcurrent - 1);
    const taken = this.active + this.queue.size - live.active;
    if (outOfTime || kept === 0 || taken < bulkhead.maxConcurrent - kept) {
      return this.request(attempt);
    }
    return { reason: 'bulkhead', askAgainMs: live.untilReview(now) };
  }

  acquireAnyway(attempt: Attempt): Permit {
    return this.take(attempt);
  }

  configure(): void {
    this.drain();
  }

  snapshot(): Partial<CircuitSnapshot> {
    return { bulkhead: { active: this.active, queued: this.queued } };
  }

  addTo(whole: Partial<CircuitSnapshot>): void {
    whole.bulkhead!.active += this.active;
    whole.bulkhead!.queued += this.queued;
  }

  private get queued(): number {
    return this.queue.size + this.nestedQueue.size;
  }

  private request(attempt: Attempt, lender?: Hold): Permit | Refusal | Wait {
    const { bulkhead } = this.circuit.settings;
    if (lender && !lender.borrower && !lender.waiters?.size) return this.take(attempt, lender);
    const waitingAhead = this.queue.size + (lender ? this.nestedQueue.size : 0);
    if (waitingAhead === 0 && this.hasRoom()) return this.take(attempt);
    // A nested call needs no room in the queue, since its enclosing call has been admitted.
    if (lender) return (done) => this.wait(attempt, done, this.nestedQueue);
    // A slot that a nested call has taken was only spare, so another call may wait for it.
    if (!bulkhead || this.queue.size >= bulkhead.maxQueue + this.extras) return FULL;
    return (done) => this.wait(attempt, done, this.queue, bulkhead.queueTimeout);
  }

  private take(attempt: Attempt, lender?: Hold): Hold {
    const isLive = this.live && !lender && !attempt.call.canWait;
    const hold: Hold = {
      attempt,
      lender,
      borrower: undefined,
      waiters: undefined,
      extra: !lender && this.lenderFor(attempt) !== undefined,
      liveSince: isLive ? performance.now() : undefined,
      record: () => attempt.cancelled && this.limitWaitsFor(hold.lender),
      release: () => this.release(hold),
    };
    this.holds.set(attempt.scope, hold);
    if (lender) lender.borrower = hold;
    else this.active++;
    if (hold.extra) this.extras++;
    if (isLive) this.live!.active++;
    return hold;
  }

  private release({ attempt, lender, borrower, waiters, extra, liveSince }: Hold): void {
    this.holds.delete(attempt.scope);
    if (borrower) borrower.lender = lender;
    if (lender) lender.borrower = borrower;
    if (!lender && !borrower) this.active--;
    if (extra) this.extras--;
    if (liveSince !== undefined) this.live!.released(performance.now() - liveSince);
    if (lender?.waiters?.size) this.returned.push(lender);
    while (waiters?.first) this.seekLender(waiters.first.item);
    // Whoever cancelled this call may be about to cancel those in the queue.
    if (attempt.cancelled && this.queued > 0) {
      microtask(() => this.drain());
    } else this.drain();
  }

  private limitWaitsFor(lender: Hold | undefined): void {
    for (let next = lender?.waiters?.first; next; next = next.after) this.limitWait(next.item);
  }

  /** Work that was cancelled may never end, so a nested call waits for it only for its timeout. */
  private limitWait(waiter: Waiter): void {
    const { timeout } = waiter.attempt.call.options;
    const isStuck = (): boolean => waiter.lender?.borrower?.attempt.cancelled === true;
    if (waiter.timer || !timeout || !isStuck()) return;
    waiter.timer = setTimeout(() => {
      waiter.timer = undefined;
      if (isStuck()) waiter.giveUp();
    }, timeout);
  }

  private lenderFor({ call }: Attempt): Hold | undefined {
    const scope = call.enclosing?.nearest((each) => this.holds.has(each));
    let hold = scope && this.holds.get(scope);
    // A call made for a stream's item cannot wait for that stream to end, so the stream lends on.
    while (hold?.borrower?.attempt.answered && !hold.borrower.attempt.cancelled) {
      hold = hold.borrower;
    }
    return hold;
  }

  private wait(
    attempt: Attempt,
    done: (answer: Permit | Refusal) => void,
    queue: LinkedQueue<Waiter>,
    timeoutMs?: number,
  ): () => void {
    const leave = (): void => {
      clearTimeout(waiter.timer);
      queue.remove(inQueue);
      waiter.lender?.waiters!.remove(waiter.atLender);
    };
    const waiter: Waiter = {
      attempt,
      giveUp: () => {
        leave();
        done(FULL);
      },
      enter: (lender) => {
        leave();
        done(this.take(attempt, lender));
      },
    };
    const inQueue = queue.push(waiter);
    if (timeoutMs) waiter.timer = setTimeout(() => waiter.giveUp(), timeoutMs);
    this.seekLender(waiter);
    return leave;
  }

  private seekLender(waiter: Waiter): void {
    waiter.lender?.waiters!.remove(waiter.atLender);
    const lender = (waiter.lender = this.lenderFor(waiter.attempt));
    if (!lender) return;
    waiter.atLender = (lender.waiters ??= new LinkedQueue()).push(waiter);
    if (lender.borrower) this.limitWait(waiter);
    else this.returned.push(lender);
  }

  /** A loop, not recursion: a long queue of calls that end at once must not fill the stack. */
  private drain(): void {
    if (this.draining) return;
    this.draining = true;
    for (;;) {
      const lender = this.returned.pop();
      const next = this.queue.first ?? this.nestedQueue.first;
      if (lender && !lender.borrower) lender.waiters!.first?.item.enter(lender);
      else if (lender) continue;
      else if (next && (this.hasRoom() || !this.circuit.settings.enforce)) next.item.enter();
      else break;
    }
    this.draining = false;
  }

  private hasRoom(): boolean {
    const { bulkhead } = this.circuit.settings;
    return !bulkhead || this.active < bulkhead.maxConcurrent;
  }
}
