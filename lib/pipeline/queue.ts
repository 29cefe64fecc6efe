export interface Place<Item> {
  readonly item: Item;
  /** Absent once it has been removed. */
  owner?: Queue<Item>;
  before?: Place<Item>;
  after?: Place<Item>;
}

/** A line that can be left from any place. A `Set` gets slow when its front is deleted. */
export class Queue<Item> {
  size = 0;
  first?: Place<Item>;
  private last?: Place<Item>;

  push(item: Item): Place<Item> {
    return this.link({ item, owner: this, before: this.last, after: undefined });
  }

  /** Puts an item in its order, which takes one step where that is at either end. */
  insert(item: Item, rank: (item: Item) => number): Place<Item> {
    let before = this.first && rank(item) < rank(this.first.item) ? undefined : this.last;
    while (before && rank(before.item) > rank(item)) before = before.before;
    return this.link({ item, owner: this, before, after: before ? before.after : this.first });
  }

  /** Does nothing for a place that has been left, or is in another queue. */
  remove(place: Place<Item> | undefined): void {
    if (place?.owner !== this) return;
    const { before, after } = place;
    if (before) before.after = after;
    else this.first = after;
    if (after) after.before = before;
    else this.last = before;
    place.owner = place.before = place.after = undefined;
    this.size--;
  }

  private link(place: Place<Item>): Place<Item> {
    if (place.before) place.before.after = place;
    else this.first = place;
    if (place.after) place.after.before = place;
    else this.last = place;
    this.size++;
    return place;
  }
}
