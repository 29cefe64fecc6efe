// An incident is one circuit or key, from its first opening or limit to its last recovery, across
// instances: the union of the periods that overlap. This is the only place that works it out.
import { MINUTE } from '../once-a-minute.js';
import {
  type Address,
  type Counts,
  isSummary,
  type Period,
  type PeriodKind,
  type StampedEntry,
  subjectOf,
} from './period.js';

/** An opening ends a limit, and a limit may follow a closing as soon as calls come back. */
const LIMIT_GAP_MS = 1000;

/** An outage that no instance saw end goes on if the next one fails from its first call. */
const RESTART_GAP_MS = 5 * MINUTE;

/** Reading all of a store's overrides takes less than this. */
const REPLAY_MS = 1000;

export interface Incident extends Address {
  /** That of its first period. */
  readonly id: string;
  readonly start: number;
  /** `Infinity` while it lasts. */
  end: number;
  /** By their start. */
  readonly periods: Period[];
  /** The period whose opening is the cause. */
  first: Period;
  /** The period that ended last, or one that goes on. */
  last: Period;
}

const startOf = ({ outageStart, start }: Period): number => outageStart ?? start;
const endOf = ({ end = Infinity }: Period): number => end;

/** Oldest first. */
export function incidentsOf(periods: readonly Period[]): Incident[] {
  const incidents: Incident[] = [];
  const latest = new Map<string, Incident>();
  for (const period of periods.toSorted((a, b) => startOf(a) - startOf(b))) {
    const subject = subjectOf(period);
    const incident = latest.get(subject);
    if (incident && startOf(period) <= incident.end + gapAllowed(incident.last, period)) {
      extend(incident, period);
      continue;
    }
    const { id, circuit, key } = period;
    const span = { start: startOf(period), end: endOf(period) };
    const next = { id, circuit, key, ...span, periods: [period], first: period, last: period };
    latest.set(subject, next);
    incidents.push(next);
  }
  return incidents.filter((incident) => !isReplay(incident));
}

/**
 * An instance that joins applies the stored overrides one by one, and a later one may close what an
 * earlier one opened. That is no incident.
 */
function isReplay(incident: Incident): boolean {
  const { start, end, periods } = incident;
  const followed = periods.every(({ opening, closing }) => opening?.trigger === 'fleet' && closing);
  return followed && end - start < REPLAY_MS && totalOf(incident, 'refused') === 0;
}

/**
 * An instance that joins dates a key's outage from the key's override. But that was not in effect
 * while the whole circuit was forced closed, so the outage began no sooner than that was lifted.
 */
export function withTrueStart(period: Period, entries: readonly StampedEntry[]): Period {
  const { circuit, key, outageStart, start } = period;
  if (key === undefined || outageStart === undefined) return period;
  const actions = entries
    .filter(
      ({ entry, stamp }) => entry.circuit === circuit && entry.key === undefined && stamp <= start,
    )
    .sort((a, b) => a.stamp - b.stamp);
  const isOneOf = ({ entry }: StampedEntry, ...names: string[]): boolean =>
    entry.type === 'action' && names.includes(entry.action);
  const forced = actions.findLastIndex((item) => isOneOf(item, 'force-closed'));
  if (forced < 0) return period;
  const lifted = actions.slice(forced).find((item) => isOneOf(item, 'reset', 'force-open'));
  return { ...period, outageStart: Math.max(outageStart, lifted?.stamp ?? start) };
}

function gapAllowed(before: Period, after: Period): number {
  if (isSummary(after)) return MINUTE;
  const interrupted = before.endedBy === 'shutdown' || before.endedBy === 'silence';
  if (interrupted && after.neverSucceeded && after.opening?.trigger !== 'manual') {
    return RESTART_GAP_MS;
  }
  return before.kind === after.kind ? 0 : LIMIT_GAP_MS;
}

function extend(incident: Incident, period: Period): void {
  incident.periods.push(period);
  incident.end = Math.max(incident.end, endOf(period));
  // A merged period has no opening or closing, and those at its two ends are kept beside it.
  if (period.mergedFrom) return;
  const { first, last } = incident;
  if (first.mergedFrom || period.start < first.start) incident.first = period;
  if (last.mergedFrom || endOf(period) >= endOf(last)) incident.last = period;
}

export const periodsOfKind = ({ periods }: Incident, kind: PeriodKind): Period[] =>
  periods.filter((period) => period.kind === kind);

export const hasOpened = (incident: Incident): boolean =>
  periodsOfKind(incident, 'open').length > 0;

export const ongoingPeriods = ({ periods }: Incident): Period[] =>
  periods.filter(({ end }) => end === undefined);

/** For how long at least one instance was open, or limited, up to `now`. */
export function timeSpent(incident: Incident, kind: 'open' | 'limit', now: number): number {
  let [total, coveredUntil] = [0, -Infinity];
  for (const period of periodsOfKind(incident, kind)) {
    const end = Math.min(endOf(period), now);
    total += Math.max(0, end - Math.max(startOf(period), coveredUntil));
    coveredUntil = Math.max(coveredUntil, end);
  }
  return total;
}

export const totalOf = ({ periods }: Incident, what: keyof Counts): number =>
  periods.reduce((sum, { counts }) => sum + (counts[what] ?? 0), 0);

/** Each name once, in the order in which they began. There are none without a store. */
export function instancesOf(periods: readonly Period[]): string[] {
  const named = periods
    .toSorted((a, b) => a.start - b.start)
    .flatMap(({ instance }) => instance ?? []);
  return [...new Set([...named, ...periods.flatMap(({ mergedFrom }) => mergedFrom ?? [])])];
}
