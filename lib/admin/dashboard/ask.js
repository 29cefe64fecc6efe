import { ACTIONS } from './actions.js';
import { circuitPath, request, server } from './api.js';
import { byId, write } from './dom.js';
import { keepFocus } from './focus.js';
import { tellResult, tellUnknown } from './outcome.js';
import { wake } from './poll.js';
import { joined, subject } from './words.js';

const dialog = document.querySelector('dialog');
const form = dialog.querySelector('form');
/** What the dialog is open for. */
let asked;

/** Makes the action buttons under `root` ask. `target` gives the circuit and, for a key, the key. */
export function askOnClick(root, target) {
  for (const button of root.querySelectorAll('[data-action]')) {
    button.addEventListener('click', () => ask({ action: button.dataset.action, ...target() }));
  }
}

function ask(wanted) {
  asked = wanted;
  const { verb } = ACTIONS[asked.action];
  form.reset();
  byId('ask-key').hidden = asked.key !== undefined;
  byId('ask-fault').hidden = byId('ask-fault').disabled = asked.action !== 'inject';
  write(byId('ask-title'), `${verb}: ${subject(asked.circuit.name, asked.key)}`);
  write(byId('ask-confirm'), verb);
  write(byId('ask-error'), '');
  form.ariaBusy = 'false';
  explain();
  dialog.showModal();
}

/** A key from a list is sent as it is: it may be empty, or hold what a field cannot. */
const chosenKey = () => asked.key ?? (form.elements.key.value || undefined);

function chosenFault() {
  const filled = [...byId('ask-fault').elements].filter(({ value }) => value.trim());
  return Object.fromEntries(filled.map(({ name, value }) => [name, value]));
}

function explain() {
  const { action, circuit } = asked;
  const { effect, local } = ACTIONS[action];
  const whole = chosenKey() === undefined;
  const outranked = !whole && !local && circuit.override;
  const reach = local || !server.source.store ? 'one instance only' : 'the whole fleet';
  const text = joined(
    ' ',
    effect(circuit, whole),
    whole && circuit.keys && 'It covers every key.',
    outranked && `The whole circuit is forced ${circuit.override}, which comes first.`,
    `It is for ${reach}.`,
  );
  write(byId('ask-effect'), text);
}

async function submit(own) {
  const { verb, route = own.action } = ACTIONS[own.action];
  const body = { reason: form.elements.reason.value, key: chosenKey() };
  if (route === 'inject') body.fault = own.action === 'inject' && chosenFault();
  const what = `${verb}: ${subject(own.circuit.name, body.key)}`;
  try {
    tellResult(what, await request(`${circuitPath(own.circuit.name)}/${route}`, {}, body));
  } catch (error) {
    // Only the app's refusal is sure. Any other failure may have come after the change.
    const refused = error.status < 500 && error.status !== 408;
    if (!refused) tellUnknown(what, error);
    else if (own === asked && dialog.open) return write(byId('ask-error'), error.message);
    else tellResult(what, { applied: false, note: error.message });
  }
  if (own === asked) dialog.close();
  wake();
}

form.addEventListener('input', explain);
form.addEventListener('submit', (event) => {
  event.preventDefault();
  if (form.ariaBusy === 'true') return;
  const own = asked;
  form.ariaBusy = 'true';
  void submit(own).then(() => own === asked && (form.ariaBusy = 'false'));
});
byId('ask-cancel').addEventListener('click', () => dialog.close());
dialog.addEventListener('close', keepFocus);
