// The history as a list of entries, which is how `registry.history()` gives it.
import type { HistoryEntry } from '../events.js';
import { groupBy } from '../group-by.js';
import { iso, present } from '../reports.js';
import { endOf, type Incident, incidentsOf, instancesOf, ongoingPeriods } from './incidents.js';
import {
  addressOf,
  type Closing,
  type HistoryRecords,
  type Opening,
  type Period,
  type StampedEntry,
  toWallTime,
} from './period.js';

/** Of each incident, so that a large fleet's outage does not fill the list. */
const OPENINGS_LISTED = 10;

const changesState = ({ type }: HistoryEntry): boolean => type === 'opened' || type === 'closed';

/** A change gets no entry if it only follows the fleet, or if an action on a key has one already. */
function isListed(event: Opening | Closing | undefined): boolean {
  if (!event || !('from' in event)) return event !== undefined;
  return event.trigger !== 'fleet' && !(event.trigger === 'manual' && event.key !== undefined);
}

/** The entry that tells of a flood of keys. */
export function floodEntry({ circuit, counts, keys, countedAt }: Period): HistoryEntry {
  const { opened = 0, closed = 0 } = counts;
  return { type: 'keys', circuit, at: iso(toWallTime(countedAt!)), opened, closed, keys };
}

/** Newest first. With `fold`, an outage keeps only its first opening and its last closing. */
export function entriesOf(records: HistoryRecords, fold: boolean): HistoryEntry[] {
  const incidents = incidentsOf(records).filter(({ periods }) => periods.length > 0);
  const outages = groupBy(
    incidents.filter(({ periods }) => periods[0]!.kind === 'open'),
    addressOf,
  );
  // A stored opening or closing belongs to the last outage that began before it.
  const stored = groupBy(records.entries, ({ entry, stamp }) =>
    changesState(entry)
      ? outages.get(addressOf(entry))?.findLast(({ start }) => start <= stamp)
      : undefined,
  );
  const all = stored.get(undefined) ?? [];
  for (const incident of incidents) {
    const items = [...(stored.get(incident) ?? []), ...entriesOfPeriods(incident)]
      .map((item) => withOutage(item, incident.periods[0]!.id))
      .sort((a, b) => a.stamp - b.stamp);
    all.push(...(fold ? folded(incident, items) : items));
  }
  return all.sort((a, b) => b.stamp - a.stamp).map(({ entry }) => entry);
}

function entriesOfPeriods(incident: Incident): StampedEntry[] {
  const periods = incident.periods.filter(({ legacy }) => !legacy);
  const itemOf = ({ id, instance }: Period, stamp: number, entry: HistoryEntry): StampedEntry => ({
    id,
    stamp,
    entry: present({ ...entry, instance }),
  });
  const floods = periods.filter(({ kind, counts }) => kind === 'flood' && counts.opened);
  const opened = periods.filter(({ opening }) => isListed(opening));
  const ended = periods.filter(({ closing }) => closing).sort((a, b) => endOf(a) - endOf(b));
  const closed = ended.filter(({ closing }) => isListed(closing));
  // An opening that is listed must not seem to last for ever because the fleet closed it.
  const last = ended.at(-1);
  const closedByFleet = last?.closing?.type === 'closed' && last.closing.trigger === 'fleet';
  const needsEnd = opened.length > 0 && closed.length === 0 && incident.end < Infinity;
  if (needsEnd && closedByFleet) closed.push(last);
  return [
    ...floods.flatMap((one) =>
      one.mergedFrom ? [] : itemOf(one, one.countedAt!, floodEntry(one)),
    ),
    ...opened.slice(0, OPENINGS_LISTED).map((one) => itemOf(one, one.start, one.opening!)),
    ...closed.slice(-OPENINGS_LISTED).map((one) => itemOf(one, one.end!, one.closing!)),
  ];
}

function withOutage(item: StampedEntry, outage: string): StampedEntry {
  const inFleet = item.entry.instance !== undefined && changesState(item.entry);
  return inFleet ? { ...item, entry: { outage, ...item.entry } } : item;
}

function folded(incident: Incident, items: readonly StampedEntry[]): StampedEntry[] {
  const opening = items.find(({ entry }) => entry.type === 'opened');
  const over = ongoingPeriods(incident).length === 0;
  const closing = over && items.findLast(({ entry }) => entry.type === 'closed');
  const instances = instancesOf(incident.periods);
  return items.flatMap((item) => {
    const { entry } = item;
    if (item === opening && instances.length > 1)
      return { ...item, entry: { ...entry, instances } };
    return !changesState(entry) || item === opening || item === closing ? item : [];
  });
}
