interface RingNode {
  older: RingNode;
  newer: RingNode;
}

export interface Keyed extends RingNode {
  /** Absent once it has been evicted. */
  ring: Ring | undefined;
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

/** A doubly linked list whose links are in its members. */
class Ring implements RingNode {
  older: RingNode = this;
  newer: RingNode = this;
  size = 0;

  get oldest(): Keyed | undefined {
    return this.size === 0 ? undefined : (this.newer as Keyed);
  }

  /** Takes a member from whichever ring it is in, and puts it after `older`. */
  add(member: Keyed, older: RingNode = this.older): void {
    if (member === older) return;
    unlink(member);
    member.older = older;
    member.newer = older.newer;
    older.newer.older = member;
    older.newer = member;
    member.ring = this;
    this.size++;
  }
}

function unlink(member: Keyed): void {
  member.older.newer = member.newer;
  member.newer.older = member.older;
  if (member.ring) member.ring.size--;
  member.older = member.newer = member;
  member.ring = undefined;
}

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
  private readonly members = new Map<string | undefined, Member>();
  private readonly recent = new Ring();
  /** Those that eviction passed over for a recent failure, without which they could never open. */
  private readonly failing = new Ring();
  /** Those that eviction passed over for not being closed. */
  private readonly open = new Ring();
  /** Each comes back as one of its calls ends. */
  private readonly called = new Ring();
  private readonly busy = new Ring();
  private warned = false;

  get size(): number {
    return this.members.size;
  }

  values(): IterableIterator<Member> {
    return this.members.values();
  }

  get(key: string): Member | undefined {
    return this.members.get(key);
  }

  add(member: Member): void {
    this.members.set(member.key, member);
    this.recent.add(member);
  }

  touch(member: Member): void {
    if (member.ring) this.recent.add(member);
  }

  /** While there are too many, removes the member whose loss matters least. */
  evictBeyond(limit: number): Member | undefined {
    const evicted = this.size > limit ? this.surplus(limit) : undefined;
    if (!evicted) return undefined;
    unlink(evicted);
    this.members.delete(evicted.key);
    if (!this.warned) evicted.warn(FULL);
    this.warned = true;
    return evicted as Member;
  }

  private surplus(limit: number): Keyed | undefined {
    const { recent, called, busy } = this;
    for (let member = busy.oldest; member; member = busy.oldest) {
      if (member.inFlight > 0) called.add(member);
      else if (!member.busy) recent.add(member, recent);
      else if (busy.size > MAX_BUSY) return member;
      else break;
    }
    while (this.size - called.size - busy.size > limit) {
      const member = this.leastNeeded();
      if (member.inFlight > 0) called.add(member);
      else if (member.busy) busy.add(member);
      else return member;
    }
    return undefined;
  }

  /** Among equals, it is the least recently used. */
  private leastNeeded(): Keyed {
    const { recent, failing, open } = this;
    // What held these back may have passed.
    for (const member of [open.oldest, failing.oldest]) {
      if (member && isUnneeded(member)) return member;
    }
    for (let member = recent.oldest; member; member = recent.oldest) {
      if (isUnneeded(member) || member.inFlight > 0) return member;
      (member.idle ? failing : open).add(member);
    }
    if (open.oldest?.idle) return open.oldest;
    for (let member = failing.oldest; member; member = failing.oldest) {
      if (member.idle) return member;
      open.add(member);
    }
    return open.oldest!;
  }
}
