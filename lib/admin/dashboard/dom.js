export const byId = (id) => document.getElementById(id);

/** The only way that text enters the page. It leaves unchanged text, and its selection, alone. */
export function write(element, text) {
  const wanted = text || '';
  if (element.textContent !== wanted) element.textContent = wanted;
}

/** An element, with its `data-part` elements by name. Each slot is filled with its template. */
export function partsOf(root) {
  for (const slot of root.querySelectorAll('slot')) {
    slot.replaceWith(byId(slot.name).content.cloneNode(true));
  }
  const parts = [...root.querySelectorAll('[data-part]')].map((part) => [part.dataset.part, part]);
  return { root, ...Object.fromEntries(parts) };
}

/** A copy of a template, by its parts. */
export const fromTemplate = (id) => partsOf(byId(id).content.firstElementChild.cloneNode(true));

export const circuitLink = (circuit, more) => `#${new URLSearchParams({ circuit, ...more })}`;
