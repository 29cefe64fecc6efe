import { type Incident, instancesOf, totalOf } from '../../events/incidents/incidents.js';
import type { Counts } from '../../events/incidents/period.js';
import { BRIEF_MS, LISTED_PER_MINUTE } from '../../events/incidents/recorder.js';
import { counted, duration, listed, onInstances, quoted, words } from './wording.js';

const KEYS_SHOWN = 10;

/** How many of a flood's openings and limits have not ended. */
export function unrecovered(incident: Incident): number {
  const total = (what: keyof Counts): number => totalOf(incident, what);
  return total('opened') + total('limited') - total('closed') - total('unlimited');
}

export function keysText(keys: readonly string[] = []): string | false {
  const names = [...new Set(keys)].slice(0, KEYS_SHOWN).map(quoted);
  return names.length > 0 && `The keys include ${listed(names, KEYS_SHOWN)}.`;
}

/** What a summary has left out. Across instances, a key counts once for each. */
export function summaryText(incident: Incident): string {
  const { first, periods, end } = incident;
  const brief = first.kind === 'brief';
  const some = (what: 'opened' | 'limited', noun: string): string | 0 => {
    const count = totalOf(incident, what);
    return count && words(counted(count, noun), brief && `of under ${duration(BRIEF_MS[what])}`);
  };
  const leftOut = words(
    [some('opened', 'opening'), some('limited', 'limit')].filter(Boolean).join(' and '),
    onInstances(instancesOf(periods)),
  );
  const keys = keysText(periods.flatMap((period) => period.keys ?? []));
  if (brief) {
    const refused = totalOf(incident, 'refused');
    return words(`This row stands for ${leftOut}.`, keys, `Calls refused in all: ${refused}.`);
  }
  const left = unrecovered(incident);
  const fate = end === Infinity ? `Still to recover: ${left}.` : `Not seen to recover: ${left}.`;
  return words(
    `More than ${LISTED_PER_MINUTE} keys had trouble in a minute, so this row stands for ${leftOut}.`,
    keys,
    left > 0 ? fate : 'All of them have ended.',
  );
}
