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

const isDispensable = (node: Partial<Keyed>): boolean => Boolean(node.idle || node.stale);

/** Keyed circuits in order of use. Every step takes the same time, however many there are. */
export class KeyTable<Member extends Keyed> {
  private readonly members = new Map<string | undefined, Member>();
  private readonly recent = ring();
  /** Those that eviction passed over for being busy or not closed. */
  private readonly spared = ring();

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

  /** Removes the least recently used stale or idle member, or else the least recently used. */
  evict(): Member {
    let oldest = isDispensable(this.spared.newer) ? this.spared.newer : this.recent.newer;
    while (oldest !== this.recent && !isDispensable(oldest)) {
      moveToEnd(oldest, this.spared);
      oldest = this.recent.newer;
    }
    const evicted = (oldest === this.recent ? this.spared.newer : oldest) as Member;
    unlink(evicted);
    evicted.older = evicted.newer = evicted;
    this.members.delete(evicted.key);
    return evicted;
  }
}
