import { now } from './api.js';
import { byId, partsOf, write } from './dom.js';
import { joined, moment } from './words.js';

/** It tells of one moment, so it must not stay until it reads as the present. */
const SHOWN_FOR = { plain: 8000, noteworthy: 30_000 };

const parts = partsOf(byId('done'));
let timer;

export function clearOutcome() {
  for (const part of [parts.verdict, parts.detail]) write(part, '');
  delete parts.root.dataset.tone;
}

function tell(tone, verdict, detail, shownFor) {
  parts.root.dataset.tone = tone;
  write(parts.verdict, verdict);
  write(parts.detail, detail);
  clearTimeout(timer);
  timer = setTimeout(clearOutcome, shownFor);
}

export function tellResult(what, { applied, note, synced, instance }) {
  const reach = {
    true: 'It has reached the fleet.',
    false: `It reached ${instance}, which passes it on when the store is back.`,
    undefined: applied && `It reached ${instance} only.`,
  }[synced];
  const verdict = `${what}. ${applied ? `Applied at ${moment(now())}` : 'No effect'}.`;
  const plain = applied && !note && synced !== false;
  const shownFor = SHOWN_FOR[plain ? 'plain' : 'noteworthy'];
  tell(applied ? 'closed' : 'warning', verdict, joined(' ', note, reach), shownFor);
}

export function tellUnknown(what, { name, message }) {
  const why =
    name === 'TimeoutError' ? 'No answer came in time' : `No clear answer came (${message})`;
  const detail = `${why}, so it may have been applied. See the history before you try again.`;
  tell('warning', `${what}. Outcome unknown.`, detail, SHOWN_FOR.noteworthy);
}

parts.root.addEventListener('click', clearOutcome);
