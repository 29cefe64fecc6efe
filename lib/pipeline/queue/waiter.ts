import type { Call, Refusal } from '../contracts.js';
import { Heap } from './heap.js';

/** What the queue needs of an attempt that is not admitted yet. */
export interface Applicant {
  readonly call: Call;
  readonly nested: boolean;
  outOfTime: boolean;
  /** Asks for admission, in its caller's async context. A refusal comes back to the queue. */
  askAgain(): void;
}

let arrivals = 0;

/** An attempt's place in the queue. It keeps that place however often it is turned away. */
export class Waiter {
  readonly arrival = ++arrivals;
  /** When its `maxWait` runs out. */
  readonly deadline: number;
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
    this.deadline = since + applicant.call.waitLeft;
  }
}

/** The order of every line. A shutdown waits for its last requests, so those pass a backlog. */
export function isBefore(one: Waiter, other: Waiter): boolean {
  const { cameInShutdown } = one.applicant.call;
  if (cameInShutdown !== other.applicant.call.cameInShutdown) return cameInShutdown;
  return one.deadline === other.deadline
    ? one.arrival < other.arrival
    : one.deadline < other.deadline;
}

/** Waiters that need the same thing, so that while the first is turned away the rest need not ask. */
export class Line extends Heap<'lineIndex', Waiter> {
  /** What the first was last told. */
  refusal!: Refusal;

  /** `lender` is given for nested calls that wait to borrow its slot. */
  constructor(readonly lender?: object) {
    super('lineIndex', isBefore);
  }
}
