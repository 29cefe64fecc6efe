import { counted, words } from '../../events/words.js';
import type { Incident } from '../../history/incidents.js';
import { totalOf, unrecovered } from '../../history/period.js';
import { BRIEF_MS, KEYS_NAMED } from '../../history/thinning.js';
import { duration, instancesOf, listed, on, quoted } from './wording.js';

/** What a summary has left out. Across instances, a key counts once for each. */
export function summaryText({ periods, end }: Incident): string {
  const brief = periods[0]!.kind === 'brief';
  const some = (what: 'opened' | 'limited', noun: string): string | [] => {
    const count = totalOf(periods, what);
    return count
      ? words(counted(count, noun), brief && `of under ${duration(BRIEF_MS[what])}`)
      : [];
  };
  const leftOut = listed([some('opened', 'opening'), some('limited', 'limit')].flat());
  const keys = [...new Set(periods.flatMap((period) => period.keys ?? []))].slice(0, KEYS_NAMED);
  const left = unrecovered(periods);
  return words(
    `This row stands for ${on(leftOut, instancesOf(periods))}.`,
    keys.length > 0 && `The keys include ${listed(keys.map(quoted), KEYS_NAMED)}.`,
    brief && `Calls refused in all: ${totalOf(periods, 'refused')}.`,
    !brief && left === 0 && 'All of them have ended.',
    left > 0 && `${end === Infinity ? 'Still' : 'Not seen'} to recover: ${left}.`,
  );
}
