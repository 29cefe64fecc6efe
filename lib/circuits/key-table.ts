interface RingNode {
  older: RingNode;
  newer: RingNode;
}

export interface Keyed extends RingNode {
  readonly key: string | undefined;
  /** Closed, with no call in flight. */
  readonly idle: boolean;
  /** Due for a probe, but not called for a minute. */
  readonly stale: boolean;
  /** Its last failure, by the wall clock. */
  readonly failure?: { at: number };
  warn(message: string): void;
}

/** The head of a ring, whose `newer` is the ring's oldest member. */
function ring(): RingNode {
  const head = {} as RingNode;
  return Object.assign(head, { older: head, newer: head });
}

function unlink(node: RingNode): void {
  node.older.newer = node.newer;
  node.newer.older = node.older;
}

function moveToEnd(node: RingNode, head: RingNode): void {
  unlink(node);
  node.older = head.older;
  node.newer = head;
  head.older.newer = node;
  head.older = node;
}

/** Long enough for a job to come round to a key again. Later, its failures say little. */
const RECENT_FAILURE_MS = 600_000;

const FULL =
  'it has more keys than its maxKeys, so some are forgotten, with their counts and limits. ' +
  'If they are still in use, raise maxKeys.';

const isUnused = (member: Keyed): boolean => member.idle || member.stale;

const failedRecently = ({ failure }: Keyed): boolean =>
  failure !== undefined && Date.now() - failure.at < RECENT_FAILURE_MS;

const oldestOf = (head: RingNode): Keyed | undefined =>
  head.newer === head ? undefined : (head.newer as Keyed);

/** Keyed circuits in order of use. Every step takes the same time, however many there are. */
export class KeyTable<Member extends Keyed> {
  private readonly members = new Map<string | undefined, Member>();
  private readonly recent = ring();
  /** Those that eviction passed over for a recent failure, without which they could never open. */
  private readonly failing = ring();
  /** Those that eviction passed over for being busy or not closed. */
  private readonly spared = ring();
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
    moveToEnd(member, this.recent);
  }

  touch(member: Member): void {
    // An evicted member links to itself, and stays out.
    if (member.newer !== member) moveToEnd(member, this.recent);
  }

  /** Removes the member whose loss matters least, and among equals the least recently used. */
  evict(): Member {
    const evicted = this.leastNeeded() as Member;
    unlink(evicted);
    evicted.older = evicted.newer = evicted;
    this.members.delete(evicted.key);
    if (!this.warned) evicted.warn(FULL);
    this.warned = true;
    return evicted;
  }

  private leastNeeded(): Keyed {
    const { recent, failing, spared } = this;
    // What held these back may have passed.
    for (const member of [oldestOf(spared), oldestOf(failing)]) {
      if (member && isUnused(member) && !failedRecently(member)) return member;
    }
    for (let member = oldestOf(recent); member; member = oldestOf(recent)) {
      if (isUnused(member) && !failedRecently(member)) return member;
      moveToEnd(member, isUnused(member) ? failing : spared);
    }
    const longestSpared = oldestOf(spared);
    if (longestSpared && isUnused(longestSpared)) return longestSpared;
    for (let member = oldestOf(failing); member; member = oldestOf(failing)) {
      if (isUnused(member)) return member;
      moveToEnd(member, spared);
    }
    return oldestOf(spared)!;
  }
}
