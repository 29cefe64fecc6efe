// The history as the page shows it: a row for each incident.
// The words are made here and not in the browser, so that a search finds all that a row shows.
import { iso, toWallTime } from '../../events/reports.js';
import { words } from '../../events/words.js';
import { type Incident, incidentsOf, isOverride } from '../../history/incidents.js';
import type { Address, HistoryRecords } from '../../history/period.js';
import { goesOn, isActive, isSummary, opensByOrder, unrecovered } from '../../history/period.js';
import { actionInWords, outrankedText } from './action-text.js';
import { causeText, courseText } from './incident-text.js';
import { summaryText } from './summary-text.js';
import { type FormatTime, instancesOf } from './wording.js';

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

type Details = Pick<Row, 'type' | 'tone' | 'what' | 'text'>;
type Times = Pick<Row, 'at' | 'until' | 'when' | 'ongoingOn'>;

export interface RowContext {
  readonly formatTime: FormatTime;
  /** Whether calls wait their turn under this instance's limit, and none is refused. */
  isPaced(address: Address): boolean;
}

/** Newest first. Each is a function, since only a search needs the words of them all. */
export function rowsOf(records: HistoryRecords, context: RowContext): (() => Row)[] {
  // A fault is told of by its action.
  const all = incidentsOf(records).filter((one) => one.action ?? one.periods[0]!.kind !== 'fault');
  return all.map((incident) => () => rowOf(incident, all, context)).reverse();
}

function rowOf(incident: Incident, all: Incident[], context: RowContext): Row {
  const { circuit, key, action, periods } = incident;
  const { formatTime } = context;
  if (!action && isSummary(periods[0]!)) return summaryRow(incident, formatTime);
  const details = action ? actionDetails(incident) : incidentDetails(incident, context);
  const outranked = outrankedText(incident, all, formatTime);
  const text = words(details.text, outranked, courseText(incident, formatTime));
  return { circuit, key, ...timesOf(incident, formatTime), ...details, text };
}

function timesOf(incident: Incident, formatTime: FormatTime): Times {
  const { start, end, action, periods } = incident;
  // A lone instance has an event's own time, which holds even if the machine has slept since.
  const event = (action ?? periods[0]!).instance === undefined && (action ?? periods[0]!.opening);
  const from = event ? Date.parse(event.at) : toWallTime(start);
  const [at, when] = [iso(from), formatTime(from)];
  if (end === Infinity) {
    return { at, when: `${when} – now`, ongoingOn: instancesOf(periods.filter(goesOn)) };
  }
  const hasEnd = incident.endedBy ?? periods.some(({ endedBy }) => endedBy !== 'unrecorded');
  if (!hasEnd) return { at, when };
  const until = from + Math.round(end - start);
  const endText = formatTime(until);
  return { at, until: iso(until), when: endText === when ? when : `${when} – ${endText}` };
}

function actionDetails(incident: Incident): Details {
  const action = incident.action!;
  const wording = actionInWords(action);
  const active = isOverride(incident) ? incident.end === Infinity : incident.periods.some(isActive);
  if (action.fault) return { type: 'fault', tone: active ? 'warning' : 'past', ...wording };
  const opens = opensByOrder(action.action);
  if (opens) return { type: 'incident', tone: active ? 'open' : 'past', ...wording };
  return { type: 'action', tone: 'held', ...wording };
}

function incidentDetails(incident: Incident, context: RowContext): Details {
  const { kind, cause } = incident.periods[0]!;
  const [type, text] = ['incident', causeText(incident)] as const;
  const drill = cause === 'fault' && 'in a drill';
  const was = kind === 'open' ? 'Was open' : 'Was limited';
  if (!incident.periods.some(isActive))
    return { type, tone: 'past', what: words(was, drill), text };
  if (kind === 'open') return { type, tone: 'open', what: words('Opened', drill), text };
  if (!context.isPaced(incident)) return { type, tone: 'warning', what: 'Limited', text };
  return { type, tone: 'held', what: 'Paced', text: `${text} Calls wait their turn.` };
}

function summaryRow(incident: Incident, formatTime: FormatTime): Row {
  const { circuit, periods } = incident;
  // A summary stays ready for more for a minute, which is not trouble that goes on.
  const lastCounted = Math.max(...periods.map(({ countedAt, start }) => countedAt ?? start));
  const end = unrecovered(periods) > 0 ? incident.end : lastCounted;
  const times = timesOf({ ...incident, end }, formatTime);
  const tone = end === Infinity ? 'warning' : 'past';
  const what = periods[0]!.kind === 'flood' ? 'More keys' : 'Brief changes';
  return { type: 'summary', circuit, ...times, tone, what, text: summaryText(incident) };
}

/** All that the page shows of a row. */
export const textOfRow = ({ when, circuit, key, what, text }: Row): string =>
  words(when, key === undefined ? circuit : `${circuit} / ${key}`, what, text);
