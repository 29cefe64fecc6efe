export interface HeapItem {
  /** Kept up by the heap. It is -1 while the item is not in it. */
  heapIndex: number;
}

/** A binary min-heap from which any item can be removed. */
export class Heap<Item extends HeapItem> {
  readonly items: Item[] = [];

  constructor(private readonly isBefore: (one: Item, other: Item) => boolean) {}

  get first(): Item | undefined {
    return this.items[0];
  }

  add(item: Item): void {
    this.put(item, this.items.length);
    this.siftUp(item);
  }

  /** Does nothing for an item that is not in it. */
  remove(item: Item): void {
    const index = item.heapIndex;
    if (index < 0) return;
    item.heapIndex = -1;
    const last = this.items.pop()!;
    if (last === item) return;
    this.put(last, index);
    this.siftUp(last);
    this.siftDown(last);
  }

  private siftUp(item: Item): void {
    while (item.heapIndex > 0) {
      const parent = this.items[(item.heapIndex - 1) >> 1]!;
      if (!this.isBefore(item, parent)) return;
      this.swap(item, parent);
    }
  }

  private siftDown(item: Item): void {
    for (;;) {
      const left = this.items[2 * item.heapIndex + 1];
      const right = this.items[2 * item.heapIndex + 2];
      const child = right && this.isBefore(right, left!) ? right : left;
      if (!child || !this.isBefore(child, item)) return;
      this.swap(item, child);
    }
  }

  private swap(one: Item, other: Item): void {
    const index = one.heapIndex;
    this.put(one, other.heapIndex);
    this.put(other, index);
  }

  private put(item: Item, index: number): void {
    this.items[index] = item;
    item.heapIndex = index;
  }
}
