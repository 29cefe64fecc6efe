import type { CircuitContext, Refusal, Ticket } from '../contracts.js';
import { Heap } from './heap.js';

/** An attempt that is not admitted yet. */
export interface Applicant extends Ticket {
  outOfTime: boolean;
  /** Asks for admission, in its caller's async context. A refusal comes back to the queue. */
  askAgain(): void;
}

let arrivals = 0;

/** Under a bulkhead of 1, users rely on the order. */
export const keepsOrder = ({ resources, paced }: CircuitContext): boolean =>
  !paced || resources.some(({ isSerial }) => isSerial);

/** An attempt's place in the queue. It keeps that place however often it is turned away. */
export class Waiter {
  readonly arrival = ++arrivals;
  /** When its `maxWait` runs out. */
  readonly deadline: number;
  /** What its line is ordered by. It changes only while it is out of that line. */
  rank: number;
  /** Absent until it has to wait, and while a shared quota is being asked for it. */
  line?: Line = undefined;
  /** When it asks out of turn, since its time in that line is up. */
  expiresAt = Infinity;
  /** Whether it has waited on the strength of its `maxWait`. */
  usedMaxWait = false;
  lineIndex = -1;
  expiryIndex = -1;

  constructor(
    readonly applicant: Applicant,
    readonly since: number,
  ) {
    const { waitLeft, attempts, attemptsAllowed, circuit } = applicant.call;
    this.deadline = since + waitLeft;
    // An item that has failed goes behind those that have not, but never so far that it would starve.
    const failures = keepsOrder(circuit) ? 0 : Math.min(1, attempts / attemptsAllowed);
    this.rank = this.deadline + (failures * waitLeft) / 2;
  }
}

/** The order of every line. A shutdown waits for its last requests, so those pass a backlog. */
export function isBefore(one: Waiter, other: Waiter): boolean {
  const { cameInShutdown } = one.applicant.call;
  if (cameInShutdown !== other.applicant.call.cameInShutdown) return cameInShutdown;
  return one.rank === other.rank ? one.arrival < other.arrival : one.rank < other.rank;
}

/** Waiters that need the same thing, so that while the first is turned away the rest need not ask. */
export class Line extends Heap<'lineIndex', Waiter> {
  /** What the first was last told. */
  refusal!: Refusal;
  /** Since it was last shuffled. */
  private newcomers = 0;

  /** `lender` is given for nested calls that wait to borrow its slot. */
  constructor(readonly lender?: object) {
    super('lineIndex', isBefore);
  }

  /** Mixes up those that have not been tried. None falls back by more than half of its wait. */
  shuffle(now: number): void {
    // It takes a pass over the whole line, which only so many newcomers pay for.
    if (this.newcomers <= this.size / 2) return;
    this.newcomers = 0;
    const untried = this.items.filter(({ applicant }) => applicant.call.attempts === 0);
    const first = untried.reduce((time, { since }) => Math.min(time, since), now);
    const last = untried.reduce((time, { since }) => Math.max(time, since), first);
    for (const waiter of untried) {
      // A wider span than that of their arrivals would put them behind items that have failed.
      const spanMs = Math.min(last - first + 1, (waiter.deadline - now) / 2);
      waiter.rank = waiter.deadline + Math.random() * spanMs;
    }
    this.reorder();
  }

  override add(waiter: Waiter): void {
    this.newcomers++;
    super.add(waiter);
  }
}
