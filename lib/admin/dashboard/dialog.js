import { ACTIONS } from './actions.js';
import { circuitPath, request, server } from './api.js';
import { byId, write } from './dom.js';
import { keepFocus } from './focus.js';
import { showResult, showUnknown } from './outcome.js';
import { refreshNow } from './poll.js';
import { joined, subject } from './words.js';

const dialog = document.querySelector('dialog');
const form = dialog.querySelector('form');
/** What the dialog is open for. */
let pending;

/** Makes the action buttons under `root` open the dialog. `key` is given for one of the circuit's keys. */
export function confirmOnClick(root, circuit, key) {
  for (const button of root.querySelectorAll('[data-action]')) {
    button.onclick = () => openDialog({ action: button.dataset.action, circuit, key });
  }
}

function openDialog(wanted) {
  pending = wanted;
  const { verb } = ACTIONS[pending.action];
  form.reset();
  byId('ask-key').hidden = pending.key !== undefined;
  byId('ask-fault').hidden = byId('ask-fault').disabled = pending.action !== 'inject';
  write(byId('ask-title'), `${verb}: ${subject(pending.circuit.name, pending.key)}`);
  write(byId('ask-confirm'), verb);
  write(byId('ask-error'), '');
  form.ariaBusy = 'false';
  explain();
  dialog.showModal();
}

/** A key from a list is sent as it is: it may be empty, or hold what a field cannot. */
const chosenKey = () => pending.key ?? (form.elements.key.value || undefined);

function chosenFault() {
  const filled = [...byId('ask-fault').elements].filter(({ value }) => value);
  // The server would take a bare number for milliseconds.
  return Object.fromEntries(
    filled.map(({ name, value, dataset }) => [name, +value + dataset.unit]),
  );
}

/** A warning if no call has used the key that was typed, since it is then likely a mistake. */
async function unknownKeyWarning({ circuit, key: fromList }, key) {
  if (key === undefined || fromList !== undefined) return undefined;
  // A kill switch must not wait for a check that cannot be made.
  const { keys } = await request(`${circuitPath(circuit.name)}/keys`, { search: key }).catch(
    () => ({}),
  );
  const used = keys
    ?.filter(({ totals }) => Object.values(totals).some(Boolean))
    .map((one) => one.key);
  if (!used || used.includes(key)) return undefined;
  const hint = used.length > 0 && `Did you mean “${used[0]}”?`;
  return joined(' ', `No call on this instance has used the key “${key}”.`, hint);
}

function explain() {
  const { action, circuit } = pending;
  const { effect, local } = ACTIONS[action];
  const whole = chosenKey() === undefined;
  const outranked = !whole && !local && circuit.override;
  const reach = local || !server.source.store ? 'one instance only' : 'the whole fleet';
  const text = joined(
    ' ',
    effect(circuit, chosenKey()),
    whole && circuit.keys && 'It covers every key.',
    outranked && `The whole circuit is forced ${circuit.override}, which comes first.`,
    `It is for ${reach}.`,
  );
  write(byId('ask-effect'), text);
}

async function submit(submitted) {
  const { verb, route = submitted.action } = ACTIONS[submitted.action];
  const body = { reason: form.elements.reason.value, key: chosenKey() };
  if (route === 'inject') body.fault = submitted.action === 'inject' && chosenFault();
  const what = `${verb}: ${subject(submitted.circuit.name, body.key)}`;
  const confirmed = body.key !== undefined && body.key === submitted.warnedOf;
  const warning = !confirmed && (await unknownKeyWarning(submitted, body.key));
  if (submitted !== pending || !dialog.open) return;
  if (warning) {
    submitted.warnedOf = body.key;
    write(byId('ask-error'), warning);
    return write(byId('ask-confirm'), `${verb} anyway`);
  }
  try {
    showResult(what, await request(`${circuitPath(submitted.circuit.name)}/${route}`, {}, body));
  } catch (error) {
    // Only the app's refusal is sure. Any other failure may have come after the change.
    const refused = error.status < 500 && error.status !== 408;
    if (!refused) showUnknown(what, error);
    else if (submitted === pending && dialog.open) return write(byId('ask-error'), error.message);
    else showResult(what, { applied: false, note: error.message });
  }
  if (submitted === pending) dialog.close();
  refreshNow();
}

form.addEventListener('input', explain);
form.elements.key.addEventListener('input', () => {
  pending.warnedOf = undefined;
  write(byId('ask-error'), '');
  write(byId('ask-confirm'), ACTIONS[pending.action].verb);
});
form.addEventListener('submit', (event) => {
  event.preventDefault();
  if (form.ariaBusy === 'true') return;
  const submitted = pending;
  form.ariaBusy = 'true';
  void submit(submitted).then(() => submitted === pending && (form.ariaBusy = 'false'));
});
byId('ask-cancel').addEventListener('click', () => dialog.close());
dialog.addEventListener('close', keepFocus);
