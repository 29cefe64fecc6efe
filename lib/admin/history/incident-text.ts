// An incident in sentences: why it began, how it stands or ended, and what it cost.
import {
  type Incident,
  instancesOf,
  ongoingPeriods,
  periodsOfKind,
  timeSpent,
  totalOf,
} from '../../events/incidents/incidents.js';
import { type Period, toWallTime } from '../../events/incidents/period.js';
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

/** The closings of a fleet that follow from one cause are at most this far apart. */
const SAME_CLOSING_MS = 5000;

/** Why it was limited and why it opened, as far as each happened. */
export function causeText(incident: Incident): string {
  const { first } = incident;
  const open = periodsOfKind(incident, 'open');
  const opening = first.kind === 'open' ? first : open.find((period) => period.opening);
  return words(
    limitText(incident),
    opening && openingText(opening, onInstances(instancesOf(open))),
    !first.opening && first.kind === 'limit' && 'Its start is not on record.',
  );
}

/** Each instance finds a limit of its own, so the sentence says whose limit it gives. */
function limitText(incident: Incident): string | false {
  const { first } = incident;
  if (first.opening?.type !== 'limited') return false;
  const { reason, limit } = first.opening;
  const own = instancesOf([first]);
  const others = instancesOf(periodsOfKind(incident, 'limit')).filter(
    (name) => !own.includes(name),
  );
  return words(
    `${capitalized(reason)}, so it was ${words(`limited to ${limitInWords(limit)}`, onInstances(own))}.`,
    others.length > 0 && `It was also limited ${onInstances(others)}.`,
  );
}

function openingText({ opening }: Period, where: string): string {
  if (opening?.type !== 'opened') return `${words('It opened', where)}, but why is not on record.`;
  const { trigger, reason, lastFailure } = opening;
  if (trigger === 'manual') return `${words('It was opened by hand', where)}: ${quoted(reason)}.`;
  if (trigger === 'fleet') return `${words('It opened with the fleet', where)}: ${quoted(reason)}.`;
  return words(
    `${capitalized(reason)}, so ${words('it opened', where)}.`,
    lastFailure && `The last error was ${quoted(`${lastFailure.name}: ${lastFailure.message}`)}.`,
  );
}

/** How it stands now or how it ended, and how many calls it refused. */
export function courseText(incident: Incident, formatTime: FormatTime): string {
  const { end, last, periods } = incident;
  const silent = periods.filter(({ endedBy }) => endedBy === 'silence');
  const lastHeard = Math.max(...silent.map((period) => period.end!));
  const who = instancesOf(silent);
  return words(
    end === Infinity ? presentText(incident) : endingText(incident),
    who.length > 0 &&
      `Nothing has been heard from ${listed(who)} since ${formatTime(toWallTime(lastHeard))}, ` +
        `so ${who.length === 1 ? 'it is' : 'they are'} counted only until then.`,
    last.dryRun ? 'This is a dry run, so calls go through.' : refusalsText(incident),
  );
}

function presentText(incident: Incident): string {
  const ongoing = ongoingPeriods(incident);
  const where = (periods: readonly Period[]): string => onInstances(instancesOf(periods));
  const open = ongoing.filter(({ kind, awaitsCall }) => kind === 'open' && !awaitsCall);
  const limited = ongoing.filter(({ kind }) => kind === 'limit');
  const untested = ongoing.filter(({ awaitsCall }) => awaitsCall);
  const states = [
    open.length && words('open', where(open)),
    limited.length && words('limited', where(limited)),
  ].filter(Boolean);
  const age = duration(performance.now() - incident.start);
  return words(
    states.length && `After ${age} it is still ${states.join(', and ')}.`,
    untested.length &&
      `${words('Its wait is over', where(untested))}, and it closes once enough calls have come.`,
  );
}

function endingText(incident: Incident): string {
  const { last } = incident;
  if (last.endedBy === 'unrecorded') return 'An earlier release wrote this, and recorded no end.';
  const length = `It was ${lengthText(incident)}`;
  if (last.endedBy === 'silence') return `${length}, and no recovery was seen.`;
  if (last.endedBy === 'shutdown') {
    return `${length}, until ${last.instance ?? 'the app'} shut down. No recovery was seen.`;
  }
  if (last.endedBy === 'eviction') {
    return `${length}, until the key was dropped to make room for others. No recovery was seen.`;
  }
  const earlier = incident.periods.filter(({ end }) => end! < incident.end - SAME_CLOSING_MS);
  const recoveredLate = earlier.some(
    ({ instance, closing }) => closing && instance !== last.instance,
  );
  const lastToRecover = recoveredLate && `The last to recover was ${last.instance}.`;
  return words(`${length}${recoveryText(incident)}.`, lastToRecover);
}

function lengthText(incident: Incident): string {
  const { start, end, periods, last } = incident;
  if (periods.every(({ kind }) => kind === last.kind)) {
    return `${last.kind === 'open' ? 'open' : 'limited'} for ${duration(end - start)}`;
  }
  const spent = (kind: 'open' | 'limit'): string => duration(timeSpent(incident, kind, end));
  return `open for ${spent('open')} and limited for ${spent('limit')}`;
}

/** The others merely follow the instance that was reset, or whose probes succeeded. */
function recoveryText({ periods, end, last }: Incident): string {
  if (last.kind !== 'open') return '';
  const closing = [last, ...periods]
    .filter((period) => period.end! > end - SAME_CLOSING_MS)
    .flatMap((period) => (period.closing?.type === 'closed' ? period.closing : []))
    .find(({ trigger }) => trigger !== 'fleet');
  if (!closing) return last.closing ? ', and closed with the fleet' : '';
  return closing.trigger === 'manual'
    ? ', until it was closed by hand'
    : `, until ${closing.reason}`;
}

/** A period's count is known only once it has recovered. */
function refusalsText(incident: Incident): string | false {
  const refused = totalOf(incident, 'refused');
  const partial = incident.periods.some(({ endedBy, legacy }) => endedBy ?? legacy);
  if (incident.end === Infinity || (partial && refused === 0)) return false;
  if (refused === 0) return 'No call was refused.';
  const calls = `${counted(refused, 'call')} ${refused === 1 ? 'was' : 'were'} refused.`;
  return partial ? `At least ${calls}` : calls;
}
