import { circuitPath, request } from './api.js';
import { byId, joined, write } from './dom.js';

const ACTIONS = {
  trip: ['Trip', 'It opens now, and recovers as usual.'],
  'force-open': ['Force open', 'Every call is refused until it is reset.'],
  'force-closed': ['Force closed', 'Every call goes through until it is reset.'],
  reset: ['Reset', 'It closes, its counters are cleared, and any override is lifted.'],
};

const REACH = {
  true: 'It has reached the fleet.',
  false: 'It holds on this instance, and reaches the fleet when the store is back.',
  undefined: 'It holds on this instance.',
};

const dialog = document.querySelector('dialog');
const form = dialog.querySelector('form');
byId('ask-cancel').addEventListener('click', () => dialog.close());

/** Asks for a reason, sends the action, and then calls `done`. */
export function ask(action, name, fixedKey, done) {
  const [verb, effect] = ACTIONS[action];
  const { reason, key } = form.elements;
  form.reset();
  Object.assign(key, { value: fixedKey ?? '', disabled: fixedKey !== undefined });
  write(byId('ask-title'), `${verb}: ${name}`);
  write(byId('ask-effect'), effect);
  write(byId('ask-confirm'), verb);
  write(byId('ask-error'), '');

  form.onsubmit = async (event) => {
    event.preventDefault();
    // A key from the list is sent as it is: it may be empty, or hold what a field cannot.
    const body = { reason: reason.value, key: fixedKey ?? (key.value || undefined) };
    try {
      const { synced } = await request(`${circuitPath(name)}/${action}`, body);
      write(byId('done'), `${verb}: ${joined(' / ', name, body.key)}. ${REACH[synced]}`);
      dialog.close();
      done();
    } catch (error) {
      write(byId('ask-error'), error.message);
    }
  };
  dialog.showModal();
}
