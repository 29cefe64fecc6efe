export const byId = (id) => document.getElementById(id);

/** The only way that text enters the page. It leaves unchanged text, and its selection, alone. */
export function write(element, text) {
  const wanted = text || '';
  if (element.textContent !== wanted) element.textContent = wanted;
}

export const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);

/** A copy of a template, with its `data-part` elements by name. */
export function stamp(id) {
  const root = byId(id).content.firstElementChild.cloneNode(true);
  const parts = [...root.querySelectorAll('[data-part]')].map((part) => [part.dataset.part, part]);
  return { root, ...Object.fromEntries(parts) };
}

/** Gives `parent` these children in this order, and keeps the keyboard's place. */
export function arrange(parent, children) {
  const current = parent.children;
  if (current.length === children.length && children.every((one, i) => one === current[i])) return;
  const focused = document.activeElement;
  parent.replaceChildren(...children);
  focused?.focus({ preventScroll: true });
}

export function lasting(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
