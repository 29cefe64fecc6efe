import { type Node, Yallist } from 'yallist';

/** It is its own node, in no list once it has been evicted. */
export interface Keyed extends Node<undefined> {
  readonly key: string | undefined;
  /** Its calls, running or waiting. */
  readonly inFlight: number;
  /** Whether it holds a slot, or use of a quota. */
  readonly busy: boolean;
  /** Whether forgetting it loses no outage. */
  readonly idle: boolean;
  /** Its last failure, by the wall clock. */
  readonly failure?: { at: number };
  warn(message: string): void;
}

const oldestIn = (list: Yallist<undefined>): Keyed | undefined => list.head as Keyed | undefined;

/** Long enough for a job to come round to a key again. Later, its failures say little. */
const RECENT_FAILURE_MS = 600_000;

/** Bounds the memory that a flood of keys can take, each with one call in a long quota window. */
const MAX_BUSY = 100_000;

const FULL =
  'it has more keys than its maxKeys, so some are forgotten, with their counts and limits. ' +
  'If they are still in use, raise maxKeys.';

const isUnneeded = ({ idle, failure }: Keyed): boolean =>
  idle && (failure === undefined || Date.now() - failure.at >= RECENT_FAILURE_MS);

/**
 * Keyed circuits in order of use. Keys that have calls or are busy are kept apart as eviction comes
 * upon them, and the limit is for the others. A step's time does not grow with the number of keys.
 */
export class KeyTable<Member extends Keyed> {
  /** Oldest first. */
  readonly members = new Map<string | undefined, Member>();
  private readonly recent = new Yallist<undefined>();
  /** Those that eviction passed over for a recent failure, without which they could never open. */
  private readonly failing = new Yallist<undefined>();
  /** Those that eviction passed over for not being closed. */
  private readonly open = new Yallist<undefined>();
  /** Each comes back as one of its calls ends. */
  private readonly called = new Yallist<undefined>();
  private readonly busy = new Yallist<undefined>();
  private warned = false;

  add(member: Member): void {
    this.members.set(member.key, member);
    this.recent.pushNode(member);
  }

  touch(member: Member): void {
    if (member.list) this.recent.pushNode(member);
  }

  /** While there are too many, removes the member whose loss matters least. */
  evictBeyond(limit: number): Member | undefined {
    const evicted = this.members.size > limit ? this.surplus(limit) : undefined;
    if (!evicted) return undefined;
    evicted.list!.removeNode(evicted);
    this.members.delete(evicted.key);
    if (!this.warned) evicted.warn(FULL);
    this.warned = true;
    return evicted as Member;
  }

  private surplus(limit: number): Keyed | undefined {
    const { recent, called, busy } = this;
    for (let member = oldestIn(busy); member; member = oldestIn(busy)) {
      if (member.inFlight > 0) called.pushNode(member);
      else if (!member.busy) recent.unshiftNode(member);
      else if (busy.length > MAX_BUSY) return member;
      else break;
    }
    while (this.members.size - called.length - busy.length > limit) {
      const member = this.leastNeeded();
      if (member.inFlight > 0) called.pushNode(member);
      else if (member.busy) busy.pushNode(member);
      else return member;
    }
    return undefined;
  }

  /** Among equals, it is the least recently used. */
  private leastNeeded(): Keyed {
    const { recent, failing, open } = this;
    // What held these back may have passed.
    for (const member of [oldestIn(open), oldestIn(failing)]) {
      if (member && isUnneeded(member)) return member;
    }
    for (let member = oldestIn(recent); member; member = oldestIn(recent)) {
      if (isUnneeded(member) || member.inFlight > 0) return member;
      (member.idle ? failing : open).pushNode(member);
    }
    if (oldestIn(open)?.idle) return oldestIn(open)!;
    for (let member = oldestIn(failing); member; member = oldestIn(failing)) {
      if (member.idle) return member;
      open.pushNode(member);
    }
    return oldestIn(open)!;
  }
}
