export interface QueueNode<Item> {
  readonly item: Item;
  /** Absent once it has been removed. */
  owner?: LinkedQueue<Item>;
  before?: QueueNode<Item>;
  after?: QueueNode<Item>;
}

/** A doubly linked list, which can be left from any position. A `Set` gets slow when its front is deleted. */
export class LinkedQueue<Item> {
  size = 0;
  first?: QueueNode<Item>;
  private last?: QueueNode<Item>;

  push(item: Item): QueueNode<Item> {
    return this.link({ item, owner: this, before: this.last, after: undefined });
  }

  /** Puts an item in its order, which takes one step where that is at either end. */
  insert(item: Item, rank: (item: Item) => number): QueueNode<Item> {
    let before = this.first && rank(item) < rank(this.first.item) ? undefined : this.last;
    while (before && rank(before.item) > rank(item)) before = before.before;
    return this.link({ item, owner: this, before, after: before ? before.after : this.first });
  }

  /** Does nothing for a node that has been left, or is in another queue. */
  remove(node: QueueNode<Item> | undefined): void {
    if (node?.owner !== this) return;
    const { before, after } = node;
    if (before) before.after = after;
    else this.first = after;
    if (after) after.before = before;
    else this.last = before;
    node.owner = node.before = node.after = undefined;
    this.size--;
  }

  private link(node: QueueNode<Item>): QueueNode<Item> {
    if (node.before) node.before.after = node;
    else this.first = node;
    if (node.after) node.after.before = node;
    else this.last = node;
    this.size++;
    return node;
  }
}
