// The history as the page shows it: a row for each incident, and for each action that began none.
// The words are made here and not in the browser, so that a search finds all that a row shows.
import { groupBy } from '../../events/group-by.js';
import {
  hasOpened,
  type Incident,
  instancesOf,
  ongoingPeriods,
} from '../../events/incidents/incidents.js';
import {
  type Address,
  addressOf,
  isSummary,
  type Period,
  type StampedEntry,
  toWallTime,
} from '../../events/incidents/period.js';
import { iso } from '../../events/reports.js';
import { type Action, actionLabel, actionText } from './action-text.js';
import { causeText, courseText } from './incident-text.js';
import { keysText, summaryText, unrecovered } from './summary-text.js';
import { counted, type FormatTime, onInstances, words } from './wording.js';

/** An opening belongs to an action if their times are at most this far apart, on any instance. */
const SAME_ACTION_MS = 1000;

export interface Row extends Address {
  readonly type: 'incident' | 'action' | 'fault' | 'summary';
  /** When it began and, unless it goes on or took no time, when it ended. ISO strings. */
  readonly at: string;
  readonly until?: string;
  /** Present while an incident or a flood goes on: the instances where it does. */
  readonly ongoingOn?: string[];
  readonly tone: 'open' | 'warning' | 'held' | 'past';
  readonly when: string;
  readonly what: string;
  readonly text: string;
}

export interface RowContext {
  readonly formatTime: FormatTime;
  /** Whether calls wait their turn under this instance's limit, and none is refused. */
  isPaced(address: Address): boolean;
}

/** Newest first. Each is a function, since only a search needs the words of them all. */
export function rowsOf(
  incidents: readonly Incident[],
  entries: readonly StampedEntry[],
  context: RowContext,
): (() => Row)[] {
  const openingActions = groupBy(entries.filter(isOpeningAction), ({ entry }) => addressOf(entry));
  const absorbed = new Set<StampedEntry>();
  const rows: [stamp: number, row: () => Row][] = [];
  for (const incident of incidents) {
    const { first, start, end } = incident;
    if (isSummary(first)) {
      rows.push([start, () => summaryRow(incident, context)]);
    } else if (first.kind === 'fault') {
      // An action that begins or ends a fault has a row already.
      if (first.endedBy) rows.push([end, () => faultEndRow(first, context)]);
    } else {
      const cause = causingAction(incident, openingActions.get(addressOf(incident)), absorbed);
      if (cause) absorbed.add(cause);
      rows.push([cause?.stamp ?? start, () => incidentRow(incident, cause, context)]);
    }
  }
  for (const item of entries) {
    const hasRow = item.entry.type === 'action' || item.entry.type === 'keys';
    if (hasRow && !absorbed.has(item)) rows.push([item.stamp, () => entryRow(item, context)]);
  }
  return rows.sort(([a], [b]) => b - a).map(([, row]) => row);
}

const isOpeningAction = ({ entry }: StampedEntry): boolean =>
  entry.type === 'action' && (entry.action === 'trip' || entry.action === 'force-open');

/** The action with which the incident began, if it began with one. */
function causingAction(
  { first, start }: Incident,
  actions: readonly StampedEntry[] = [],
  taken: ReadonlySet<StampedEntry>,
): StampedEntry | undefined {
  const trigger = first.opening?.trigger ?? 'manual';
  if (first.kind !== 'open' || (trigger !== 'manual' && trigger !== 'fleet')) return undefined;
  const distance = ({ stamp }: StampedEntry): number => Math.abs(stamp - start);
  return actions
    .filter((action) => !taken.has(action) && distance(action) < SAME_ACTION_MS)
    .sort((a, b) => distance(a) - distance(b))[0];
}

/** A lone instance has an event's own time, which holds even if the machine has slept since. */
const wallTimeOf = (stamp: number, instance: string | undefined, at?: string): number =>
  instance === undefined && at !== undefined ? Date.parse(at) : toWallTime(stamp);

function moment(at: number, { formatTime }: RowContext): Pick<Row, 'at' | 'when'> {
  return { at: iso(at), when: formatTime(at) };
}

function span(
  incident: Incident,
  end: number,
  context: RowContext,
): Pick<Row, 'at' | 'when'> & Partial<Row> {
  const { start, first, last } = incident;
  const from = wallTimeOf(start, first.instance, first.opening?.at);
  const { at, when } = moment(from, context);
  if (last.endedBy === 'unrecorded') return { at, when };
  if (end === Infinity) {
    return { at, when: `${when} – now`, ongoingOn: instancesOf(ongoingPeriods(incident)) };
  }
  const until = from + Math.round(end - start);
  const endText = context.formatTime(until, from);
  return { at, until: iso(until), when: until - from < 1000 ? when : `${when} – ${endText}` };
}

function incidentRow(
  incident: Incident,
  cause: StampedEntry | undefined,
  context: RowContext,
): Row {
  const { circuit, key, end } = incident;
  const action = cause?.entry as Action | undefined;
  const [tone, what] = statusOf(incident, context);
  return {
    type: 'incident',
    circuit,
    key,
    ...span(incident, end, context),
    tone,
    what: action ? actionLabel(action) : what,
    text: words(
      action ? actionText(action) : causeText(incident),
      courseText(incident, context.formatTime),
      what === 'Paced' && 'Calls wait their turn, and none is refused.',
    ),
  };
}

function statusOf(incident: Incident, context: RowContext): [Row['tone'], what: string] {
  const ongoing = ongoingPeriods(incident).filter(({ awaitsCall }) => !awaitsCall);
  if (ongoing.some(({ kind }) => kind === 'open')) return ['open', 'Opened'];
  if (ongoing.length === 0) return ['past', hasOpened(incident) ? 'Was open' : 'Was limited'];
  if (hasOpened(incident)) return ['warning', 'Was open'];
  return context.isPaced(incident) ? ['held', 'Paced'] : ['warning', 'Limited'];
}

function summaryRow(incident: Incident, context: RowContext): Row {
  const { circuit, first, periods } = incident;
  const flood = first.kind === 'flood';
  // A summary stays ready for more for a minute, which is not trouble that goes on.
  const ongoing = flood && incident.end === Infinity && unrecovered(incident) > 0;
  const end = ongoing ? Infinity : Math.max(...periods.map((one) => one.end ?? one.countedAt!));
  return {
    type: 'summary',
    circuit,
    ...span(incident, end, context),
    tone: ongoing ? 'warning' : 'past',
    what: flood ? 'More keys' : 'Brief changes',
    text: summaryText(incident),
  };
}

function faultEndRow({ circuit, key, instance, end, endedBy }: Period, context: RowContext): Row {
  const fault = words('The injected fault', onInstances(instance === undefined ? [] : [instance]));
  const text = {
    expiry: `${fault} ran out.`,
    shutdown: `${fault} ended when the instance shut down.`,
    silence: `${fault} counts as ended, as nothing has been heard from that instance since.`,
  }[endedBy as 'expiry' | 'shutdown' | 'silence'];
  const what = endedBy === 'expiry' ? 'Fault expired' : 'Fault ended';
  return {
    type: 'fault',
    circuit,
    key,
    ...moment(toWallTime(end!), context),
    tone: 'past',
    what,
    text,
  };
}

function entryRow({ stamp, entry }: StampedEntry, context: RowContext): Row {
  const { circuit, key, instance, at } = entry;
  const common = { circuit, key, ...moment(wallTimeOf(stamp, instance, at), context) };
  if (entry.type !== 'keys') {
    const action = entry as Action;
    const wording = { what: actionLabel(action), text: actionText(action) };
    return { type: 'action', ...common, tone: 'held', ...wording };
  }
  // Releases 0.1 and 0.2 counted keys by the minute.
  const text = words(
    `In one minute, ${counted(entry.opened, 'more key')} opened and ${entry.closed} closed.`,
    keysText(entry.keys),
  );
  return { type: 'summary', ...common, tone: 'past', what: 'More keys', text };
}

/** All that the page shows of a row. */
export const textOfRow = ({ when, circuit, key, what, text }: Row): string =>
  words(when, key === undefined ? circuit : `${circuit} / ${key}`, what, text);
