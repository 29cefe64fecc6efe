// An incident in sentences: why it began, how it stands or ended, and what it cost.
import { toWallTime } from '../../events/reports.js';
import { counted, limitInWords, words } from '../../events/words.js';
import { type Incident, isOverride } from '../../history/incidents.js';
import type { Opening, Period } from '../../history/period.js';
import { goesOn, isActive, isByHand, totalOf } from '../../history/period.js';
import { duration, type FormatTime, instancesOf, listed, on, quoted } from './wording.js';

/** By what ended a period or an override, the end of a sentence that gives its length. */
const ENDINGS: Record<string, string | undefined> = {
  reset: ', until it was reset',
  trip: ', until it was tripped',
  'force-open': ', until it was forced open',
  'force-closed': ', until it was forced closed',
  failures: ', and then real calls failed',
  fault: ', and then calls failed under an injected fault',
  expiry: ', until it ran out',
  eviction: ', until the key was dropped to make room for others. No recovery was seen',
  silence: ', and no recovery was seen',
};

const stateOf = ({ kind }: Period): string =>
  kind === 'fault' ? 'in force' : kind === 'open' ? 'open' : 'limited';

/** Why it began, and where. An instance is named beside a reason only if that was its own. */
export function causeText({ periods }: Incident): string {
  const explained = periods.filter(({ opening }) => opening);
  const first = explained.find(({ opening }) => opening!.trigger !== 'fleet') ?? explained[0];
  if (!first?.opening) return 'Its start is not on record.';
  const { type, reason } = first.opening;
  const alike = explained.filter(({ opening }) => opening!.reason === reason);
  // Each instance finds a limit of its own.
  const named = instancesOf(type === 'limited' ? [first] : alike);
  const others = instancesOf(periods).filter((name) => !named.includes(name));
  return words(
    first.cause === 'fault' && 'A fault had been injected.',
    openingText(first.opening, named),
    others.length > 0 && `${on(`It was also ${stateOf(first)}`, others)}.`,
  );
}

function openingText(opening: Opening, names: string[]): string {
  const why = opening.reason?.replace(/^./, (first) => first.toUpperCase());
  if (opening.type === 'limited') {
    return `${why}, so it was at first limited to ${on(limitInWords(opening.limit), names)}.`;
  }
  const { trigger, reason, from, lastFailure } = opening;
  if (isByHand(opening)) return `${on('It was opened by hand', names)}: ${quoted(reason)}.`;
  if (trigger === 'fleet') return `${on('It opened with the fleet', names)}: ${quoted(reason)}.`;
  return words(
    `${why}, so it ${on(from === 'closed' ? 'opened' : 'stayed open', names)}.`,
    lastFailure && `The last error was ${quoted(`${lastFailure.name}: ${lastFailure.message}`)}.`,
  );
}

/** How it stands now or how it ended, and how many calls it refused. */
export function courseText(incident: Incident, formatTime: FormatTime): string {
  const { start, end, periods, endedBy } = incident;
  const length = duration(Math.min(end, performance.now()) - start);
  const refusals = refusalsText(incident);
  if (endedBy) return words(`It was in force for ${length}${ENDINGS[endedBy.action]}.`, refusals);
  if (isOverride(incident)) return `After ${length} it is still in force.`;
  if (periods.length === 0) return '';
  const course = end === Infinity ? presentText(incident, length) : endingText(incident, length);
  const silent = periods.filter((period) => period.endedBy === 'silence');
  const lastHeard = silent[0] && formatTime(toWallTime(Math.max(...silent.map(({ end }) => end!))));
  const unheard = `Nothing has been heard from ${listed(instancesOf(silent))} since ${lastHeard}.`;
  return words(course, lastHeard && unheard, refusals);
}

function presentText({ periods }: Incident, age: string): string {
  const active = periods.filter(isActive);
  const untested = periods.filter((one) => goesOn(one) && one.awaitsCall);
  return words(
    active[0] && `After ${age} it is still ${on(stateOf(active[0]), instancesOf(active))}.`,
    untested[0] &&
      `${on('Its wait is over', instancesOf(untested))}, and it closes once enough calls have come.`,
  );
}

function endingText({ periods, end }: Incident, length: string): string {
  const last = periods.findLast((one) => one.end === end && !one.mergedFrom) ?? periods[0]!;
  if (last.endedBy === 'unrecorded') return 'An earlier release wrote this, and recorded no end.';
  const hasRecovered = last.closing && instancesOf(periods).length > 1;
  const lasted = `It was ${stateOf(last)} for ${length}${howItEnded(last)}.`;
  return words(lasted, hasRecovered && `The last to recover was ${last.instance}.`);
}

function howItEnded({ kind, instance, endedBy, closing }: Period): string {
  const unrecovered = kind === 'fault' ? '' : '. No recovery was seen';
  if (endedBy === 'shutdown') return `, until ${instance ?? 'the app'} shut down${unrecovered}`;
  if (kind === 'fault' && endedBy !== 'expiry')
    return endedBy ? '' : ', until it was ended by hand';
  if (closing?.type !== 'closed') return ENDINGS[endedBy!] ?? '';
  if (closing.trigger === 'fleet') return ', and closed with the fleet';
  return `, until ${closing.trigger === 'manual' ? 'it was closed by hand' : closing.reason}`;
}

/** A period's count is known only once its own instance has seen it end. */
function refusalsText({ periods, end }: Incident): string | false {
  if (periods.length === 0 || periods[0]!.kind === 'fault') return false;
  if (periods.at(-1)!.dryRun) return 'This is a dry run, so calls go through.';
  const refused = totalOf(periods, 'refused');
  const partial = periods.some(({ counts }) => counts.refused === undefined);
  if (end === Infinity || (partial && refused === 0)) return false;
  if (refused === 0) return 'No call was refused.';
  const calls = `${counted(refused, 'call')} ${refused === 1 ? 'was' : 'were'} refused.`;
  return partial ? `At least ${calls}` : calls;
}
