let focusPath = [];

document.addEventListener('focusin', (event) => {
  if (event.target.closest('dialog')) return;
  focusPath = event
    .composedPath()
    .filter((node) => node === event.target || node.hasAttribute?.('tabindex'));
});

// A click on nothing gives the focus up on purpose.
document.addEventListener('pointerdown', (event) => {
  if (!event.target.closest('dialog')) focusPath = [];
});

/** If what had the focus was moved, it gets it back. If it is gone, what held it does. */
export function keepFocus() {
  const usable = (one) => one.isConnected && !one.disabled && one.getClientRects().length > 0;
  const { activeElement } = document;
  if (activeElement !== document.body && usable(activeElement)) return;
  focusPath.find(usable)?.focus({ preventScroll: true });
}
