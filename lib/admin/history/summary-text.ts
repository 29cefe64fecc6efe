import { type Incident, instancesOf, totalOf } from '../../events/incidents/incidents.js';
import { BRIEF_MS, KEYS_NAMED, unrecovered } from '../../events/incidents/thinning.js';
import { counted, duration, listed, onInstances, quoted, words } from './wording.js';

/** What a summary has left out. Across instances, a key counts once for each. */
export function summaryText({ periods, end }: Incident): string {
  const brief = periods[0]!.kind === 'brief';
  const some = (what: 'opened' | 'limited', noun: string): string | 0 => {
    const count = totalOf(periods, what);
    return count && words(counted(count, noun), brief && `of under ${duration(BRIEF_MS[what])}`);
  };
  const leftOut = words(
    [some('opened', 'opening'), some('limited', 'limit')].filter(Boolean).join(' and '),
    onInstances(instancesOf(periods)),
  );
  const names = [...new Set(periods.flatMap((period) => period.keys ?? []))].slice(0, KEYS_NAMED);
  const keys = names.length > 0 && `The keys include ${listed(names.map(quoted), KEYS_NAMED)}.`;
  if (brief) {
    const refused = totalOf(periods, 'refused');
    return words(`This row stands for ${leftOut}.`, keys, `Calls refused in all: ${refused}.`);
  }
  const left = unrecovered(periods);
  const fate = end === Infinity ? `Still to recover: ${left}.` : `Not seen to recover: ${left}.`;
  return words(
    `Many keys had trouble in a minute, so this row stands for ${leftOut}.`,
    keys,
    left > 0 ? fate : 'All of them have ended.',
  );
}
