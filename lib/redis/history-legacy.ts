// Releases 0.1 and 0.2 stored openings and closings with nothing to tie them together, and wrote
// no closing where the fleet or an action on a key had closed a circuit. This makes periods of them.
import {
  type Closing,
  covers,
  kindOf,
  type Opening,
  type Period,
  periodKey,
  type StampedEntry,
} from '../events/incidents/period.js';
import { MINUTE } from '../events/once-a-minute.js';

/** An opening this long before the outage that a closing tells of was another, whose end is lost. */
const SAME_OUTAGE_MS = 10 * MINUTE;

/** `entries` may be in any order, and `legacy` are those of them that these releases wrote. */
export function legacyPeriods(
  entries: readonly StampedEntry[],
  legacy: ReadonlySet<StampedEntry>,
): Period[] {
  const periods: Period[] = [];
  /** Those with no end so far, by `periodKey`. */
  const unended = new Map<string, Period[]>();
  for (const item of entries.toSorted((a, b) => a.stamp - b.stamp)) {
    const { entry, stamp } = item;
    if (entry.type === 'action' && (entry.action === 'reset' || entry.action === 'force-closed')) {
      for (const [id, list] of unended) {
        if (!covers(entry, list[0]!)) continue;
        for (const period of list) endAt(period, stamp);
        unended.delete(id);
      }
    }
    if (entry.type === 'action' || entry.type === 'keys' || !legacy.has(item)) continue;

    const period = periodOf(item, entry);
    const id = periodKey(period, period.kind);
    const before = unended.get(id) ?? [];
    if (period.opening) {
      // An instance that opens again by its own rules had closed, though that is not on record.
      const repeats = period.opening.trigger !== 'fleet' && before.some(sameInstanceAs(period));
      const sameOutage = repeats
        ? []
        : before.filter(({ start }) => start > stamp - SAME_OUTAGE_MS);
      // They lasted at least until now, which makes them one incident even if none has ended.
      for (const other of sameOutage) other.end = stamp;
      unended.set(id, [...sameOutage, period]);
    } else {
      for (const other of before)
        if (other.start > period.start - SAME_OUTAGE_MS) endAt(other, stamp);
      unended.delete(id);
    }
    periods.push(period);
  }
  return periods;
}

const sameInstanceAs =
  ({ instance }: Period) =>
  (other: Period): boolean =>
    other.instance === instance;

function periodOf({ id, stamp }: StampedEntry, event: Opening | Closing): Period {
  const { type, circuit, key, instance } = event as typeof event & { instance?: string };
  const kind = kindOf(event);
  const common = { id, kind, circuit, key, instance, end: stamp, legacy: true } as const;
  if (type === 'opened' || type === 'limited') {
    return {
      ...common,
      start: stamp,
      opening: event as Opening,
      endedBy: 'unrecorded',
      counts: {},
    };
  }
  const { durationMs = 0, refused } = event as Partial<Closing>;
  return { ...common, start: stamp - durationMs, closing: event as Closing, counts: { refused } };
}

function endAt(period: Period, stamp: number): void {
  period.end = stamp;
  period.endedBy = undefined;
}
