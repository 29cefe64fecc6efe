interface Entry<T> {
  readonly at: number;
  readonly order: number;
  readonly value: T;
}

const precedes = <T>(a: Entry<T>, b: Entry<T>): boolean =>
  a.at < b.at || (a.at === b.at && a.order < b.order);

/** A binary heap of things that fall due. Those due at the same time keep the order they came in. */
export class Agenda<T> {
  private readonly heap: Entry<T>[] = [];
  private added = 0;

  get size(): number {
    return this.heap.length;
  }

  /** Infinity when it is empty. */
  get nextAt(): number {
    return this.heap[0]?.at ?? Infinity;
  }

  add(at: number, value: T): void {
    const { heap } = this;
    const entry = { at, order: this.added++, value };
    let i = heap.length;
    for (; i > 0 && precedes(entry, heap[(i - 1) >> 1]!); i = (i - 1) >> 1) {
      heap[i] = heap[(i - 1) >> 1]!;
    }
    heap[i] = entry;
  }

  /** Removes the earliest, of which there must be one. */
  take(): T {
    const { heap } = this;
    const { value } = heap[0]!;
    const last = heap.pop()!;
    if (heap.length === 0) return value;
    let i = 0;
    for (let child = 1; child < heap.length; i = child, child = 2 * i + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, last)) break;
      heap[i] = heap[child]!;
    }
    heap[i] = last;
    return value;
  }
}
