// The one place where a call waits for admission. An attempt that the breaker or a resource has
// turned away comes here, holding nothing, and the queue decides whether it waits, where and for how
// long. Only the first of a line asks again, and only when something has changed or its refusal named
// a time. So one timer serves any number of waiters, and nothing polls.
import { MAX_DURATION } from '../../options/values.js';
import type { CircuitContext, KeyQueue, QueueTerms, Refusal } from '../contracts.js';
import { OPEN } from '../refusal.js';
import { detached } from '../scope.js';
import { microtask, readClock } from '../timers.js';
import { earlyEnd, mustFreeItsSlot } from './early-end.js';
import { Heap } from './heap.js';
import { inLaterSlice, isSliceSpent } from './time-slice.js';
import { isBefore, keepsOrder, Line, type Waiter } from './waiter.js';

const MAX_WAITERS = 1_000_000;
const TOO_MANY =
  `${MAX_WAITERS} calls are waiting already, which is the limit of maxWait. ` +
  'Feed a larger job in parts';

const expiresBefore = (one: Waiter, other: Waiter): boolean =>
  one.expiresAt === other.expiresAt ? one.arrival < other.arrival : one.expiresAt < other.expiresAt;

export const queueOf = (circuit: CircuitContext): Queue =>
  (circuit.queue ??= new Queue(circuit)) as Queue;

/** The calls that wait for one key. Its lines are served in the order in which they stand here. */
export class Queue implements KeyQueue {
  /** Those that have a place in the bulkhead's `maxQueue`. */
  private readonly live = new Line();
  /** Nested calls with a `maxWait`. The background may be waiting for the calls that made them. */
  private readonly nested = new Line();
  private readonly background = new Line();
  /** Nested calls that wait for the slot of their lender. They also take a slot that nobody wants. */
  private readonly borrowers = new Map<object, Line>();

  /** Every waiter, in whichever line. */
  private readonly expiries = new Heap<'expiryIndex', Waiter>('expiryIndex', expiresBefore);
  /** Lines of borrowers whose lender's slot has come free. */
  private readonly offered: Line[] = [];
  /** The waiters of the circuit and all its keys. */
  private readonly allKeys: { waiters: number };
  private movedAt = 0;
  private askAt = Infinity;
  private awake = false;
  private serving = false;
  /** Whether it waits for a later slice, and so needs no other reason to go on. */
  private deferred = false;
  private timer?: NodeJS.Timeout = undefined;
  private timerAt = Infinity;
  /** While the timer runs, the time that it was set for. By the clock, it may fire a little early. */
  private reachedAt = 0;
  /** Nothing runs after a shutdown's last hook, so the queue is emptied within it. */
  private readonly onShutdown = (): void =>
    this.circuit.runtime.shutdown.over ? this.serve() : this.wake();

  constructor(private readonly circuit: CircuitContext) {
    this.allKeys = circuit.key === undefined ? { waiters: 0 } : queueOf(circuit.root).allKeys;
  }

  get waiters(): number {
    return this.nested.size + this.background.size;
  }

  get placed(): number {
    return this.live.size;
  }

  get queued(): number {
    return this.expiries.size - this.waiters;
  }

  waiting(): ReturnType<KeyQueue['waiting']> {
    if (this.waiters === 0) return undefined;
    let since = Infinity;
    for (const { items } of [this.nested, this.background]) {
      for (const waiter of items) since = Math.min(since, waiter.since);
    }
    const { reason } = (this.background.first ? this.background : this.nested).refusal;
    return { calls: this.waiters, longestMs: Math.round(performance.now() - since), reason };
  }

  /** For a background call that arrives: what stops those before it, if there are any. */
  refusalAhead(waiter: Waiter): Refusal | undefined {
    const { first, refusal } = this.background;
    return first && isBefore(first, waiter) && !waiter.applicant.nested ? refusal : undefined;
  }

  /** Takes a waiter that has been turned away. If it may not wait, returns its final refusal. */
  hold(waiter: Waiter, refusal: Refusal, clock: number): Refusal | undefined {
    const now = Math.max(clock, this.reachedAt);
    const { call, outOfTime } = waiter.applicant;
    const { terms } = refusal;
    const { shutdown } = this.circuit.runtime;
    if (shutdown.over) {
      if (call.background || waiter.line) this.countDropped(waiter);
      return refusal;
    }
    const borrows = refusal.reason === 'bulkhead' && (terms?.lender ?? waiter.line?.lender);
    if (borrows) return this.holdOnTerms(waiter, refusal, this.lineFor(borrows), now);
    if (call.background && !outOfTime) return this.holdForMaxWait(waiter, refusal, now);
    const hasPlace = terms && (waiter.line === this.live || this.live.size < terms.places);
    return hasPlace ? this.holdOnTerms(waiter, refusal, this.live, now) : refusal;
  }

  remove(waiter: Waiter): void {
    // The next may need less than this one did.
    const wasFirst = waiter.lineIndex === 0;
    this.leaveLine(waiter);
    this.expiries.remove(waiter);
    if (this.expiries.first) return wasFirst ? this.wake() : undefined;
    this.circuit.runtime.shutdown.listeners.delete(this.onShutdown);
    clearTimeout(this.timer);
    this.timerAt = this.askAt = Infinity;
    this.offered.length = 0;
  }

  wake(): void {
    if (this.awake || this.deferred || !this.expiries.first) return;
    this.awake = true;
    // Not at once, so that whatever woke the queue has finished, and cancelled all that it will.
    microtask(() => this.serve());
  }

  attemptEnded(): void {
    if (this.circuit.runtime.shutdown.begun) this.movedAt = readClock();
    this.wake();
  }

  shuffle(): void {
    if (!keepsOrder(this.circuit)) this.background.shuffle(readClock());
  }

  offer(lender: object): void {
    const line = this.borrowers.get(lender);
    if (line) this.offered.push(line);
  }

  review(lender: object): void {
    if (!this.borrowers.has(lender)) return;
    microtask(() => {
      for (const waiter of this.borrowers.get(lender)?.items.slice() ?? []) {
        if (waiter.line) waiter.applicant.askAgain();
      }
    });
  }

  /** A loop, not recursion: a long line of calls that end at once must not fill the stack. */
  handOn(): void {
    if (this.serving || this.queued === 0) return;
    this.serving = true;
    this.serveSlots();
    this.serving = false;
    this.schedule();
  }

  private holdForMaxWait(waiter: Waiter, refusal: Refusal, now: number): Refusal | undefined {
    const { circuit } = this;
    const { shutdown } = circuit.runtime;
    if (mustFreeItsSlot(waiter, refusal, this.allKeys.waiters)) return refusal;
    const endsAt = Math.min(waiter.deadline, earlyEnd(waiter, refusal, this.movedAt, now));
    if (now >= endsAt) {
      if (shutdown.begun && now < waiter.deadline) this.countDropped(waiter);
      return refusal;
    }
    const isNew = !waiter.usedMaxWait;
    if (isNew && this.allKeys.waiters >= MAX_WAITERS) {
      circuit.warn(`a call was refused, as ${TOO_MANY}.`);
      return { ...refusal, because: TOO_MANY };
    }
    waiter.usedMaxWait = true;
    const line = waiter.applicant.nested ? this.nested : this.background;
    this.place(waiter, refusal, line, endsAt, now);
    if (isNew) circuit.note({ type: 'wait', reason: refusal.reason });
    return undefined;
  }

  /** A call that is postponed, or that a dry run now sends, is not lost. */
  private countDropped({ applicant }: Waiter): void {
    const { circuit } = this;
    const isPostponed = applicant.call.postponable && applicant.call.attempts === 0;
    if (circuit.breaker.enforcing && !isPostponed) circuit.runtime.shutdown.drop(circuit);
  }

  /** The terms' time runs from the first refusal in this line that had one. */
  private holdOnTerms(
    waiter: Waiter,
    refusal: Refusal,
    line: Line,
    now: number,
  ): Refusal | undefined {
    const ms = timeAllowed(refusal.terms, line);
    const runsAlready = waiter.line === line && ms < Infinity;
    const endsAt = Math.min(now + ms, runsAlready ? waiter.expiresAt : Infinity);
    if (now >= endsAt) return refusal;
    this.place(waiter, refusal, line, endsAt, now);
    return undefined;
  }

  private lineFor(lender: object): Line {
    const line = this.borrowers.get(lender) ?? new Line(lender);
    this.borrowers.set(lender, line);
    return line;
  }

  private place(waiter: Waiter, refusal: Refusal, line: Line, endsAt: number, now: number): void {
    const { circuit, expiries } = this;
    if (!expiries.first) circuit.runtime.shutdown.listeners.add(this.onShutdown);
    if (!waiter.line || waiter.expiresAt !== endsAt) {
      expiries.remove(waiter);
      waiter.expiresAt = endsAt;
      expiries.add(waiter);
    }
    if (waiter.line !== line) {
      this.leaveLine(waiter);
      (waiter.line = line).add(waiter);
      if (this.isForMaxWait(line)) this.allKeys.waiters++;
    }
    if (line.first === waiter) {
      line.refusal = refusal;
      const ms = refusal === OPEN ? circuit.breaker.untilNextProbe(now) : untilAskingAgain(refusal);
      if (refusal.askAgainMs === 0) this.wake();
      else this.askAt = Math.min(this.askAt, now + ms);
    }
    if (!this.serving) this.schedule();
  }

  private leaveLine(waiter: Waiter): void {
    const { line } = waiter;
    if (!line) return;
    waiter.line = undefined;
    line.remove(waiter);
    if (this.isForMaxWait(line)) this.allKeys.waiters--;
    if (line.lender && !line.first) this.borrowers.delete(line.lender);
  }

  private isForMaxWait(line: Line): boolean {
    return line === this.background || line === this.nested;
  }

  private serve(): void {
    this.awake = false;
    this.askAt = Infinity;
    this.serving = true;
    this.expire();
    this.serveSlots();
    this.serveLine(this.nested);
    this.serveLine(this.background);
    for (const line of this.borrowers.values()) {
      this.serveLine(line);
      if (line.first) break;
    }
    this.serving = false;
    this.schedule();
  }

  private serveSlots(): void {
    for (let line = this.offered.pop(); line; line = this.offered.pop()) this.serveLine(line);
    this.serveLine(this.live);
  }

  private serveLine(line: Line): void {
    for (let waiter = line.first; waiter; waiter = line.first) {
      if (this.isForMaxWait(line) && this.yields()) return;
      waiter.applicant.askAgain();
      if (line.first === waiter) return;
    }
  }

  private expire(): void {
    const { expiries } = this;
    const now = Math.max(readClock(), this.reachedAt);
    while (expiries.first && expiries.first.expiresAt <= now && !this.yields()) {
      const { applicant, deadline } = expiries.first;
      if (applicant.call.background && deadline <= now) applicant.outOfTime = true;
      applicant.askAgain();
    }
  }

  /** Whether the rest is left for a later turn of the event loop. */
  private yields(): boolean {
    if (this.circuit.runtime.shutdown.over || !isSliceSpent()) return false;
    if (!this.deferred) inLaterSlice(() => this.resume());
    return (this.deferred = true);
  }

  private resume(): void {
    this.deferred = false;
    this.serve();
  }

  /** A timer that is due sooner than needed is left as it is, and sets the next. */
  private schedule(): void {
    const dueAt = Math.min(this.askAt, this.expiries.first?.expiresAt ?? Infinity);
    if (this.deferred || dueAt >= this.timerAt) return;
    clearTimeout(this.timer);
    this.timerAt = dueAt;
    const ms = Math.min(Math.max(0, Math.ceil(dueAt - performance.now())), MAX_DURATION);
    this.timer = detached(() => setTimeout(() => this.onTimer(), ms));
  }

  private onTimer(): void {
    this.reachedAt = this.timerAt;
    this.timerAt = Infinity;
    this.serve();
    this.reachedAt = 0;
  }
}

/** A borrower whose lender has ended goes on waiting for a spare slot, as it was promised one. */
const timeAllowed = (terms: QueueTerms | undefined, line: Line): number =>
  terms && terms.lender === line.lender ? terms.ms : Infinity;

const untilAskingAgain = ({ askAgainMs, retryAfterMs }: Refusal): number =>
  askAgainMs ?? retryAfterMs ?? Infinity;
