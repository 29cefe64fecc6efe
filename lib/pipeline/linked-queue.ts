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
  first?: QueueNode<Item> = undefined;
  private last?: QueueNode<Item> = undefined;

  push(item: Item): QueueNode<Item> {
    const node: QueueNode<Item> = { item, owner: this, before: this.last, after: undefined };
    if (this.last) this.last.after = node;
    else this.first = node;
    this.size++;
    return (this.last = node);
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
}
