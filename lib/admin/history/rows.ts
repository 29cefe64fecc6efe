// The history as the page shows it: a row for each incident.
// The words are made here and not in the browser, so that a search finds all that a row shows.
import { groupBy } from '../../events/group-by.js';
import {
  type Incident,
  incidentsOf,
  instancesOf,
  isOverride,
  ongoingPeriods,
} from '../../events/incidents/incidents.js';
import {
  type Address,
  type HistoryRecords,
  isSummary,
  toWallTime,
} from '../../events/incidents/period.js';
import { unrecovered } from '../../events/incidents/thinning.js';
import { iso } from '../../events/reports.js';
import { actionLabel, actionText } from './action-text.js';
import { causeText, courseText } from './incident-text.js';
import { summaryText } from './summary-text.js';
import { type FormatTime, words } from './wording.js';

export interface Row extends Address {
  readonly type: 'incident' | 'action' | 'fault' | 'summary';
  /** When it began and, unless it goes on or took no time, when it ended. ISO strings. */
  readonly at: string;
  readonly until?: string;
  /** Present while it goes on: the instances where it does. */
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

type Details = Pick<Row, 'type' | 'tone' | 'what' | 'text'>;

/** Newest first. Each is a function, since only a search needs the words of them all. */
export function rowsOf(records: HistoryRecords, context: RowContext): (() => Row)[] {
  // A fault is told of by its action.
  const incidents = incidentsOf(records).filter(
    (one) => one.action ?? one.periods[0]!.kind !== 'fault',
  );
  const wholeOverrides = groupBy(
    incidents.filter(({ key, action }) => key === undefined && isOverride(action)),
    ({ circuit }) => circuit,
  );
  return incidents
    .map((incident) => () => rowOf(incident, wholeOverrides.get(incident.circuit) ?? [], context))
    .reverse();
}

function rowOf(incident: Incident, wholeOverrides: readonly Incident[], context: RowContext): Row {
  const { circuit, key, action, periods } = incident;
  const { formatTime } = context;
  if (!action && isSummary(periods[0]!)) return summaryRow(incident, formatTime);
  const details = action ? actionDetails(incident) : incidentDetails(incident, context);
  const text = words(
    details.text,
    outrankedText(incident, wholeOverrides, formatTime),
    courseText(incident, formatTime),
    details.what === 'Paced' && 'Calls wait their turn, and none is refused.',
  );
  return { circuit, key, ...timesOf(incident, formatTime), ...details, text };
}

function timesOf(
  incident: Incident,
  formatTime: FormatTime,
): Pick<Row, 'at' | 'when'> & Partial<Row> {
  const { start, end, action, periods } = incident;
  // A lone instance has an event's own time, which holds even if the machine has slept since.
  const event = (action ?? periods[0]!).instance === undefined && (action ?? periods[0]!.opening);
  const from = event ? Date.parse(event.at) : toWallTime(start);
  const [at, when] = [iso(from), formatTime(from)];
  if (end === Infinity) {
    return { at, when: `${when} – now`, ongoingOn: instancesOf(ongoingPeriods(incident)) };
  }
  const hasEnd = incident.endedBy ?? periods.some(({ endedBy }) => endedBy !== 'unrecorded');
  if (!hasEnd) return { at, when };
  const until = from + Math.round(end - start);
  const endText = formatTime(until, from);
  return { at, until: iso(until), when: until - from < 1000 ? when : `${when} – ${endText}` };
}

const isActive = (incident: Incident): boolean =>
  ongoingPeriods(incident).some(({ awaitsCall }) => !awaitsCall);

function actionDetails(incident: Incident): Details {
  const action = incident.action!;
  const wording = { what: actionLabel(action), text: actionText(action) };
  const active = isOverride(action) ? incident.end === Infinity : isActive(incident);
  if (action.fault) return { type: 'fault', tone: active ? 'warning' : 'past', ...wording };
  const opens = action.action === 'trip' || action.action === 'force-open';
  if (opens) return { type: 'incident', tone: active ? 'open' : 'past', ...wording };
  return { type: 'action', tone: 'held', ...wording };
}

function incidentDetails(incident: Incident, context: RowContext): Details {
  const { kind, cause } = incident.periods[0]!;
  const common = { type: 'incident', text: causeText(incident) } as const;
  const drill = cause === 'fault' && 'in a drill';
  if (!isActive(incident)) {
    return {
      ...common,
      tone: 'past',
      what: words(kind === 'open' ? 'Was open' : 'Was limited', drill),
    };
  }
  if (kind === 'open') return { ...common, tone: 'open', what: words('Opened', drill) };
  const paced = context.isPaced(incident);
  return { ...common, tone: paced ? 'held' : 'warning', what: paced ? 'Paced' : 'Limited' };
}

/** A key's override has no effect while its whole circuit has one. */
function outrankedText(
  { key, action, start, end }: Incident,
  wholeOverrides: readonly Incident[],
  formatTime: FormatTime,
): string | false {
  const whole = wholeOverrides.findLast((other) => other.start < end && other.end > start);
  if (key === undefined || !isOverride(action) || !whole) return false;
  return whole.end === Infinity && end === Infinity
    ? 'The override of the whole circuit comes first.'
    : `The override of the whole circuit came first until ${formatTime(toWallTime(Math.min(whole.end, end)))}.`;
}

function summaryRow(incident: Incident, formatTime: FormatTime): Row {
  const { circuit, periods } = incident;
  const flood = periods[0]!.kind === 'flood';
  // A summary stays ready for more for a minute, which is not trouble that goes on.
  const lastCounted = Math.max(...periods.map(({ countedAt, start }) => countedAt ?? start));
  const end = flood && unrecovered(periods) > 0 ? incident.end : lastCounted;
  return {
    type: 'summary',
    circuit,
    ...timesOf({ ...incident, end }, formatTime),
    tone: end === Infinity ? 'warning' : 'past',
    what: flood ? 'More keys' : 'Brief changes',
    text: summaryText(incident),
  };
}

/** All that the page shows of a row. */
export const textOfRow = ({ when, circuit, key, what, text }: Row): string =>
  words(when, key === undefined ? circuit : `${circuit} / ${key}`, what, text);
