import { now } from './api.js';
import { byId, partsOf, write } from './dom.js';
import { joined, moment } from './words.js';

/** The message is about one moment, so it goes before it could be taken for the present state. */
const SHOWN_FOR = { plain: 8000, noteworthy: 30_000 };

const parts = partsOf(byId('done'));
let timer;

export function clearOutcome() {
  for (const part of [parts.headline, parts.detail]) write(part, '');
  delete parts.root.dataset.tone;
}

function show(tone, headline, detail, shownFor) {
  parts.root.dataset.tone = tone;
  write(parts.headline, headline);
  write(parts.detail, detail);
  clearTimeout(timer);
  timer = setTimeout(clearOutcome, shownFor);
}

export function showResult(what, { applied, kept, note, synced, instance }) {
  const reach = {
    true: 'It has reached the fleet.',
    false: `It reached ${instance}, which passes it on when Redis is back.`,
    undefined: applied && `It reached ${instance} only.`,
  }[synced];
  const otherwise = kept ? 'In force, but no call has used this key' : 'No effect';
  const headline = `${what}. ${applied ? `Applied at ${moment(now())}` : otherwise}.`;
  const plain = applied && !note && synced !== false;
  const shownFor = SHOWN_FOR[plain ? 'plain' : 'noteworthy'];
  show(applied ? 'closed' : 'warning', headline, joined(' ', note, reach), shownFor);
}

export function showUnknown(what, { name, message }) {
  const why =
    name === 'TimeoutError' ? 'No answer came in time' : `No clear answer came (${message})`;
  const detail = `${why}, so it may have been applied. See the history before you try again.`;
  show('warning', `${what}. Outcome unknown.`, detail, SHOWN_FOR.noteworthy);
}

parts.root.addEventListener('click', clearOutcome);
