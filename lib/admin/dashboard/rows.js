// Lists whose rows keep their elements from one round to the next, and do not move under the pointer.
import { fromTemplate } from './dom.js';
import { keepFocus } from './focus.js';

/** A finger has no hover, so a press holds the order for this long. */
const HOLD = 30_000;

const canHover = matchMedia('(hover: hover)');
const shown = new WeakMap();
let pressed;

addEventListener('pointerdown', (event) => {
  if (event.target.closest('dialog')) return;
  pressed = { path: event.composedPath(), until: performance.now() + HOLD };
});

export const releaseOrder = () => (pressed = undefined);

/** The parts of each of a list's rows, by its id. */
export const rowsIn = (list) => shown.get(list) ?? new Map();

/** Those that are shown keep their positions while the pointer is among them. */
export function holdOrder(list, items, idOf) {
  const isPressed = pressed?.path.includes(list) && performance.now() < pressed.until;
  if (isPressed && document.querySelector('dialog').open) pressed.until = performance.now() + HOLD;
  if (!isPressed && !(canHover.matches && list.matches(':hover'))) return items;
  const indexes = new Map([...rowsIn(list).keys()].map((id, index) => [id, index]));
  const indexOf = (item) => indexes.get(idOf(item)) ?? indexes.size;
  return items.toSorted((a, b) => indexOf(a) - indexOf(b));
}

/** Gives a list a row for each item, made from the template that its `data-row` names. */
export function showRows(list, items, draw, idOf = (_, index) => index) {
  const rows = items.map((item, index) => {
    const row = rowsIn(list).get(idOf(item, index)) ?? fromTemplate(list.dataset.row);
    draw(row, item);
    return [idOf(item, index), row];
  });
  shown.set(list, new Map(rows));
  const wanted = rows.map(([, { root }]) => root);
  const { children } = list;
  const same = children.length === wanted.length && wanted.every((one, i) => one === children[i]);
  if (same) return;
  list.replaceChildren(...wanted);
  keepFocus();
}
