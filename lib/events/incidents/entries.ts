// The history as a list of entries, which is how `registry.history()` gives it.
import type { HistoryEntry } from '../events.js';
import { groupBy } from '../group-by.js';
import { iso, present } from '../reports.js';
import { hasOpened, type Incident, instancesOf, periodsOfKind } from './incidents.js';
import {
  addressOf,
  type Closing,
  type Opening,
  type Period,
  type StampedEntry,
  toWallTime,
} from './period.js';

/** Of each incident, so that a large fleet's outage does not fill the list. */
const OPENINGS_LISTED = 10;

const changesState = ({ type }: HistoryEntry): boolean => type === 'opened' || type === 'closed';

/** A change gets no entry if it only follows the fleet, or if an action on a key has one already. */
export function isListed(event: Opening | Closing): boolean {
  if (event.type === 'limited' || event.type === 'unlimited') return true;
  return event.trigger !== 'fleet' && !(event.trigger === 'manual' && event.key !== undefined);
}

/** The entry that tells of a flood of keys, if any of them opened. */
export function floodEntry({ circuit, counts, keys, countedAt }: Period): HistoryEntry | undefined {
  const { opened, closed = 0 } = counts;
  if (!opened) return undefined;
  return { type: 'keys', circuit, at: iso(toWallTime(countedAt!)), opened, closed, keys };
}

/** Newest first. With `fold`, an outage keeps only its first opening and its last closing. */
export function entriesOf(
  incidents: readonly Incident[],
  stored: readonly StampedEntry[],
  fold: boolean,
): HistoryEntry[] {
  const changes = changesByOutage(incidents, stored);
  const all = changes.get(undefined) ?? [];
  for (const incident of incidents) {
    const items = withPeriods(incident, changes.get(incident) ?? []);
    all.push(...(fold ? folded(incident, items) : items));
  }
  return all.sort((a, b) => b.stamp - a.stamp).map(({ entry }) => entry);
}

/**
 * Each stored opening and closing belongs to the last outage that began before it. Entries that
 * belong to none are under `undefined`.
 */
function changesByOutage(
  incidents: readonly Incident[],
  stored: readonly StampedEntry[],
): Map<Incident | undefined, StampedEntry[]> {
  const outages = groupBy(incidents.filter(hasOpened), addressOf);
  return groupBy(stored, ({ entry, stamp }) =>
    changesState(entry)
      ? outages.get(addressOf(entry))?.findLast(({ start }) => start <= stamp)
      : undefined,
  );
}

/** An incident's entries, oldest first: those that were stored as such, and those of its periods. */
function withPeriods(incident: Incident, stored: readonly StampedEntry[]): StampedEntry[] {
  const items = [...stored];
  const add = ({ id, instance }: Period, stamp: number, entry: HistoryEntry | undefined): void => {
    if (entry) items.push({ id, stamp, entry: present({ ...entry, instance }) });
  };
  const { last } = incident;
  let room = OPENINGS_LISTED;
  for (const period of incident.periods) {
    if (period.legacy || period.mergedFrom) continue;
    const { kind, opening, closing, start, end } = period;
    if (room <= 0 && period !== last) continue;
    const count = items.length;
    if (kind === 'flood') add(period, period.countedAt!, floodEntry(period));
    if (opening && isListed(opening)) add(period, start, opening);
    if (closing && isListed(closing)) add(period, end!, closingOf(incident, period));
    if (items.length > count) room--;
  }
  // An opening that is listed must not seem to last for ever, where no action tells of its end.
  const closedByFleet = last.closing?.type === 'closed' && last.closing.trigger === 'fleet';
  const has = (type: string): boolean => items.some(({ entry }) => entry.type === type);
  if (has('opened') && !has('closed') && closedByFleet && !last.legacy) {
    add(last, last.end!, closingOf(incident, last));
  }
  return items.map((item) => withOutage(incident, item)).sort((a, b) => a.stamp - b.stamp);
}

/** The closing that ends an outage has its whole length, also where it outlived a restart. */
function closingOf({ periods, last }: Incident, period: Period): Closing | undefined {
  const { closing, end } = period;
  if (closing?.type !== 'closed' || period !== last) return closing;
  const { outageStart, start } = periods.find(({ kind }) => kind === 'open')!;
  const began = outageStart ?? start;
  return began < period.start ? { ...closing, durationMs: Math.round(end! - began) } : closing;
}

function withOutage(incident: Incident, item: StampedEntry): StampedEntry {
  // Release 0.2 names an outage after its first opening, and both must agree during a deploy.
  const { id } = incident.periods.find(({ legacy, opening }) => legacy && opening) ?? incident;
  const inFleet = item.entry.instance !== undefined && changesState(item.entry);
  return inFleet ? { ...item, entry: { ...item.entry, outage: id } } : item;
}

function folded(incident: Incident, items: readonly StampedEntry[]): StampedEntry[] {
  const opening = items.find(({ entry }) => entry.type === 'opened');
  const open = periodsOfKind(incident, 'open');
  const over = open.every(({ end }) => end !== undefined);
  const closing = over ? items.findLast(({ entry }) => entry.type === 'closed') : undefined;
  const instances = instancesOf(open);
  return items.flatMap((item) => {
    const { entry } = item;
    if (item === opening && instances.length > 1)
      return { ...item, entry: { ...entry, instances } };
    return !changesState(entry) || item === opening || item === closing ? item : [];
  });
}
