import { server } from './api.js';
import { byId, write } from './dom.js';
import { clearOutcome } from './outcome.js';
import { refreshNow } from './poll.js';
import { showRows } from './rows.js';
import { dotted, joined, moment } from './words.js';

const SHARING = {
  up: 'Shared with the fleet',
  down: 'Redis is unavailable: this instance decides alone',
};

const picker = byId('instance');
/** The process that was last shown, and whether contact with it has been lost. */
let run;

/** Says whose figures these are, or why they are those of `shownAt`. Returns whether to go on asking. */
export function showConnection(error, shownAt) {
  if (!error) showSource(server.source);
  else if (run) run.lost = true;
  if (error) picker.hidden = true;
  const signedOut = error?.status === 401;
  const cause = signedOut ? 'You are signed out.' : `Lost the server (${error?.message}).`;
  const age = shownAt
    ? `This is how things stood at ${moment(shownAt)}.`
    : 'This view has not been read.';
  write(byId('lost-text'), error && joined(' ', cause, age, !signedOut && 'Retrying…'));
  byId('sign-in').hidden = !signedOut && error?.status !== 403;
  document.body.classList.toggle('stale', Boolean(error));
  if (error) document.title = '(no contact) Circuits';
  // A password that is sent again and again may lock its account.
  return !signedOut;
}

function showSource({ instance, startedAt, store, readOnly, allowFaults }) {
  const several = server.heard.size > 1;
  const names = [...server.heard.keys()].sort((a, b) => a.localeCompare(b));
  showRows(picker, names, ({ root }, name) => write(root, (root.value = name)), String);
  picker.value = server.instance;
  picker.hidden = !several;
  const alone = several && !store && 'No store: each instance decides alone';
  const up = `up since ${moment(startedAt)}`;
  const who = `Counts from ${instance}, ${up}`;
  write(byId('source'), dotted(who, SHARING[store], alone, readOnly && 'Read-only'));
  document.body.classList.toggle('read-only', readOnly);
  document.body.classList.toggle('no-faults', !allowFaults);

  // What an action did may have ended with the process.
  if ((run?.lost || run?.instance === instance) && run.startedAt !== startedAt) clearOutcome();
  run = { instance, startedAt };
}

picker.addEventListener('change', () => {
  server.instance = picker.value;
  refreshNow();
});
byId('sign-in').addEventListener('click', () => location.reload());
