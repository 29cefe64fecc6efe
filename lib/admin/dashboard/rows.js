import { keepFocus } from './focus.js';

/** A finger has no hover, so a press holds the order for this long. */
const HOLD = 30_000;

const canHover = matchMedia('(hover: hover)');

/** The children of an element, one for each item. They do not move under the pointer. */
export class Rows {
  byId = new Map();
  heldUntil = 0;

  /** `create` makes the parts of a row from its first item. */
  constructor(parent, idOf, create) {
    Object.assign(this, { parent, idOf, create });
    parent.addEventListener('pointerdown', () => (this.heldUntil = performance.now() + HOLD));
  }

  /** Those that are shown keep their positions while the pointer is among them. */
  holdOrder(items) {
    const hovered = canHover.matches && this.parent.matches(':hover');
    const held = hovered || performance.now() < this.heldUntil;
    if (!held) return items;
    if (document.querySelector('dialog').open) this.heldUntil = performance.now() + HOLD;
    const indexes = new Map([...this.byId.keys()].map((id, index) => [id, index]));
    const indexOf = (item) => indexes.get(this.idOf(item)) ?? indexes.size;
    return items.toSorted((a, b) => indexOf(a) - indexOf(b));
  }

  release() {
    this.heldUntil = 0;
  }

  show(items, draw) {
    const rows = items.map((item, index) => {
      const id = this.idOf(item, index);
      const row = this.byId.get(id) ?? this.create(item);
      row.item = item;
      draw(row, item);
      return [id, row];
    });
    this.byId = new Map(rows);
    const wanted = rows.map(([, { root }]) => root);
    const { children } = this.parent;
    const same = children.length === wanted.length && wanted.every((one, i) => one === children[i]);
    if (!same) this.parent.replaceChildren(...wanted);
    keepFocus();
  }
}
