// The history as a list of entries, which is how `registry.history()` gives it.
import type { HistoryEntry } from '../types/events.js';
import { groupBy } from './group-by.js';
import { iso, present, toWallTime } from '../events/reports.js';
import { type Incident, incidentsOf } from './incidents.js';
import { addressOf, type HistoryRecords, type Period, type StampedEntry } from './period.js';

/** For each incident, so that a large fleet's outage does not fill the list. */
const INSTANCES_LISTED = 10;

const changesState = ({ type }: HistoryEntry): boolean => type === 'opened' || type === 'closed';
const isEnd = ({ entry }: StampedEntry): boolean => ['closed', 'unlimited'].includes(entry.type);
const isOutage = ({ periods }: Incident): boolean => periods[0]?.kind === 'open';
const triggerOf = ({ entry }: StampedEntry): unknown => 'trigger' in entry && entry.trigger;
const oldestFirst = (a: StampedEntry, b: StampedEntry): number => a.stamp - b.stamp;

/** The entry that tells of a flood of keys. */
export function floodEntry({ circuit, counts, keys, countedAt }: Period): HistoryEntry {
  const { opened = 0, closed = 0 } = counts;
  return { type: 'keys', circuit, at: iso(toWallTime(countedAt!)), opened, closed, keys };
}

/** Newest first. With `fold`, an outage keeps only its first opening and its last closing. */
export function entriesOf(records: HistoryRecords, fold: boolean): HistoryEntry[] {
  const incidents = incidentsOf(records);
  const outages = groupBy(incidents.filter(isOutage), addressOf);
  // A stored opening or closing belongs to the last outage that began before it.
  const stored = groupBy(records.entries, ({ entry, stamp }) =>
    changesState(entry)
      ? outages.get(addressOf(entry))?.findLast(({ start }) => start <= stamp)
      : undefined,
  );
  const all = stored.get(undefined) ?? [];
  for (const incident of incidents) {
    let items = [...(stored.get(incident) ?? []), ...listedOf(incident)].sort(oldestFirst);
    if (fold && isOutage(incident)) items = firstAndLast(items, 1, incident.end < Infinity);
    all.push(...items.map((item) => withOutage(item, incident.periods[0]!.id)));
  }
  return all.sort((a, b) => oldestFirst(b, a)).map(({ entry }) => entry);
}

/** A change gets no entry if it only follows the fleet, or if an action on a key has one already. */
function listedOf({ key, periods, end }: Incident): StampedEntry[] {
  const all = periods.flatMap(entriesOfPeriod).sort(oldestFirst);
  const unlisted: unknown[] = key === undefined ? ['fleet'] : ['fleet', 'manual'];
  const listed = all.filter((item) => !unlisted.includes(triggerOf(item)));
  // An opening that is listed must not seem to last for ever because the fleet closed it.
  const last = all.findLast(isEnd);
  const needsEnd = listed.length > 0 && !listed.some(isEnd) && end < Infinity;
  if (needsEnd && last && triggerOf(last) === 'fleet') listed.push(last);
  return firstAndLast(listed, INSTANCES_LISTED);
}

function entriesOfPeriod(period: Period): StampedEntry[] {
  const { id, kind, instance, start, end, opening, closing, counts, countedAt } = period;
  const item = (stamp?: number, entry?: HistoryEntry): StampedEntry[] =>
    entry && !period.legacy ? [{ id, stamp: stamp!, entry: present({ ...entry, instance }) }] : [];
  if (kind === 'flood' && counts.opened && countedAt) return item(countedAt, floodEntry(period));
  return [...item(start, opening), ...item(end, closing)];
}

/** So many of the first beginnings, and of the last ends. */
function firstAndLast(items: StampedEntry[], count: number, withEnds = true): StampedEntry[] {
  const ends = withEnds ? items.filter(isEnd).slice(-count) : [];
  return [...items.filter((item) => !isEnd(item)).slice(0, count), ...ends];
}

function withOutage(item: StampedEntry, outage: string): StampedEntry {
  const inFleet = item.entry.instance !== undefined && changesState(item.entry);
  return inFleet ? { ...item, entry: { outage, ...item.entry } } : item;
}
