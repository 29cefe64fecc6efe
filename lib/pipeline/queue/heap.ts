/** A binary min-heap from which any item can be removed. */
export class Heap<Index extends string, Item extends Record<Index, number>> {
  readonly items: Item[] = [];

  constructor(
    /** The field in which the heap keeps an item's position. It is -1 while the item is not in it. */
    private readonly index: Index,
    private readonly isBefore: (one: Item, other: Item) => boolean,
  ) {}

  get first(): Item | undefined {
    return this.items[0];
  }

  get size(): number {
    return this.items.length;
  }

  add(item: Item): void {
    this.settle(item, this.items.length);
  }

  /** Does nothing for an item that is not in it. */
  remove(item: Item): void {
    const position: number = item[this.index];
    if (position < 0) return;
    this.mark(item, -1);
    const last = this.items.pop()!;
    if (last !== item) this.settle(last, position);
  }

  /** For when the order of the items has changed. */
  protected reorder(): void {
    for (const item of this.items.splice(0)) this.settle(item, this.items.length);
  }

  /** Moves the gap at `position` up or down to where `item` belongs, and fills it. */
  private settle(item: Item, position: number): void {
    const { items, isBefore } = this;
    while (position > 0) {
      const parent = (position - 1) >> 1;
      if (!isBefore(item, items[parent]!)) break;
      this.put(items[parent]!, position);
      position = parent;
    }
    for (let child = 2 * position + 1; child < items.length; child = 2 * position + 1) {
      if (child + 1 < items.length && isBefore(items[child + 1]!, items[child]!)) child++;
      if (!isBefore(items[child]!, item)) break;
      this.put(items[child]!, position);
      position = child;
    }
    this.put(item, position);
  }

  private put(item: Item, position: number): void {
    this.items[position] = item;
    this.mark(item, position);
  }

  private mark(item: Record<Index, number>, position: number): void {
    item[this.index] = position;
  }
}
