// An incident in sentences: why it began, how it stands or ended, and what it cost.
import {
  endOf,
  type Incident,
  instancesOf,
  isOverride,
  ongoingPeriods,
  totalOf,
} from '../../events/incidents/incidents.js';
import { isByHand, type Period, toWallTime } from '../../events/incidents/period.js';
import {
  capitalized,
  counted,
  duration,
  type FormatTime,
  limitInWords,
  listed,
  onInstances,
  quoted,
  words,
} from './wording.js';

const NO_RECOVERY = 'No recovery was seen';

/** By what ended a period or an override, the end of a sentence that gives its length. */
const ENDINGS: Record<string, string | undefined> = {
  reset: ', until it was reset',
  trip: ', until it was tripped',
  'force-open': ', until it was forced open',
  'force-closed': ', until it was forced closed',
  failures: ', and then real calls failed',
  fault: ', and then calls failed under an injected fault',
  expiry: ', until it ran out',
  eviction: `, until the key was dropped to make room for others. ${NO_RECOVERY}`,
  silence: ', and no recovery was seen',
};

const where = (periods: readonly Period[]): string => onInstances(instancesOf(periods));

/** Why it began, and where. An instance is named beside a reason only if that was its own. */
export function causeText({ periods }: Incident): string {
  const explained = periods.filter(({ opening }) => opening);
  const first = explained.find(({ opening }) => opening!.trigger !== 'fleet') ?? explained[0];
  if (!first) return 'Its start is not on record.';
  const opening = first.opening!;
  // Each instance finds a limit of its own.
  const alike =
    opening.type === 'limited'
      ? [first]
      : explained.filter((one) => one.opening!.trigger === opening.trigger);
  const named = new Set(instancesOf(alike));
  const others = instancesOf(periods).filter((name) => !named.has(name));
  return words(
    first.cause === 'fault' && 'A fault had been injected.',
    openingText(first, where(alike)),
    others.length > 0 && `It was also ${stateOf(first)} ${onInstances(others)}.`,
  );
}

function openingText(period: Period, place: string): string {
  const opening = period.opening!;
  const why = capitalized(opening.reason);
  if (opening.type === 'limited') {
    return `${why}, so it was ${words(`limited to ${limitInWords(opening.limit)}`, place)}.`;
  }
  const { trigger, reason, from, lastFailure } = opening;
  if (isByHand(opening)) return `${words('It was opened by hand', place)}: ${quoted(reason)}.`;
  if (trigger === 'fleet') return `${words('It opened with the fleet', place)}: ${quoted(reason)}.`;
  return words(
    `${why}, so ${words(from === 'closed' ? 'it opened' : 'it stayed open', place)}.`,
    lastFailure && `The last error was ${quoted(`${lastFailure.name}: ${lastFailure.message}`)}.`,
  );
}

const stateOf = ({ kind }: Period): string =>
  kind === 'fault' ? 'in force' : kind === 'open' ? 'open' : 'limited';

/** How it stands now or how it ended, and how many calls it refused. */
export function courseText(incident: Incident, formatTime: FormatTime): string {
  const { start, end, periods, action, endedBy } = incident;
  const length = duration(Math.min(end, performance.now()) - start);
  if (isOverride(action)) {
    if (!endedBy) return `After ${length} it is still in force.`;
    return words(
      `It was in force for ${length}${ENDINGS[endedBy.action]}.`,
      refusalsText(incident),
    );
  }
  if (periods.length === 0) return '';
  const silent = periods.filter((period) => period.endedBy === 'silence');
  const lastHeard = Math.max(...silent.map(endOf));
  const who = instancesOf(silent);
  return words(
    end === Infinity ? presentText(incident, length) : endingText(incident, length),
    who.length > 0 &&
      `Nothing has been heard from ${listed(who)} since ${formatTime(toWallTime(lastHeard))}, ` +
        `so ${who.length === 1 ? 'it is' : 'they are'} counted only until then.`,
    refusalsText(incident),
  );
}

function presentText(incident: Incident, age: string): string {
  const ongoing = ongoingPeriods(incident);
  const active = ongoing.filter(({ awaitsCall }) => !awaitsCall);
  const untested = ongoing.filter(({ awaitsCall }) => awaitsCall);
  return words(
    active[0] && `After ${age} it is still ${words(stateOf(active[0]), where(active))}.`,
    untested[0] &&
      `${words('Its wait is over', where(untested))}, and it closes once enough calls have come.`,
  );
}

function endingText({ periods, end }: Incident, length: string): string {
  const last =
    periods.findLast((period) => period.end === end && !period.mergedFrom) ?? periods[0]!;
  const { kind, instance, endedBy } = last;
  if (endedBy === 'unrecorded') return 'An earlier release wrote this, and recorded no end.';
  const lasted = `It was ${stateOf(last)} for ${length}`;
  if (endedBy === 'shutdown') {
    const shutdown = `${lasted}, until ${instance ?? 'the app'} shut down.`;
    return kind === 'fault' ? shutdown : `${shutdown} ${NO_RECOVERY}.`;
  }
  if (kind === 'fault' && endedBy !== 'expiry') {
    return endedBy ? `${lasted}.` : `${lasted}, until it was ended by hand.`;
  }
  if (endedBy) return `${lasted}${ENDINGS[endedBy] ?? ''}.`;
  const lastToRecover = instancesOf(periods).length > 1 && `The last to recover was ${instance}.`;
  return words(`${lasted}${recoveryText(last)}.`, lastToRecover);
}

function recoveryText({ closing }: Period): string {
  if (closing?.type !== 'closed') return '';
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
