import type * as v from 'valibot';
import type { HistoryRecords, Period, StampedEntry } from '../events/incidents/period.js';
import { groupSchema, ongoingSchema, streamItemSchema } from './history-format.js';
import { legacyPeriods } from './history-legacy.js';
import type { Reader } from './reader.js';

/** What Redis holds of the history. */
export interface StoredHistory {
  readonly stream: readonly (string | undefined)[];
  readonly fields: Readonly<Record<string, string>>;
}

/** Every record that can be read, on Redis's clock. A period may be there in several versions. */
export function recordsOf(stored: StoredHistory, reader: Reader, now: number): HistoryRecords {
  const { stream, fields } = stored;
  const periods: Period[] = [];
  const texts = new Set(stream);
  for (const [name, text] of Object.entries(fields)) {
    const [kind, session] = name.split(':');
    if (kind === 'action') texts.add(text);
    const group = kind === 'ended' && reader.read(groupSchema, text);
    if (group) periods.push(...periodsOf(group));
    const ongoing = kind === 'ongoing' && (reader.read(ongoingSchema, text)?.text as Period);
    if (!ongoing) continue;
    const [heardAt = 0, lifetime = 0] = fields[`heard:${session}`]?.split(' ').map(Number) ?? [];
    periods.push(now > heardAt + lifetime ? silenced(ongoing, heardAt) : ongoing);
  }

  const items = [...texts].flatMap((text) => reader.read(streamItemSchema, text) ?? []);
  // An item may have been sent twice.
  const unique = [...new Map(items.map((item) => [item.id, item])).values()];
  const from = (...sources: (string | undefined)[]): StampedEntry[] =>
    unique.filter(({ source }) => sources.includes(source));
  const entries = from(undefined, 'entry');
  return { periods: [...periods, ...legacyPeriods(entries, new Set(from(undefined)))], entries };
}

function periodsOf({ from, to, periods, merged }: v.InferOutput<typeof groupSchema>): Period[] {
  const kept = periods.map(({ text, silent, to }) =>
    silent ? silenced(text as Period, to!) : (text as Period),
  );
  if (!merged) return kept;
  const { id, kind, circuit, key } = kept[0]!;
  const { instances, counts } = merged;
  const rest = { start: from, end: to, counts, mergedFrom: Object.keys(instances) };
  return [...kept, { id: `${id}:merged`, kind, circuit, key, ...rest }];
}

const silenced = (period: Period, heardAt: number): Period => ({
  ...period,
  end: Math.max(period.start, heardAt),
  endedBy: 'silence',
});

/** One version of each period: its own end comes before its going on, and that before silence. */
export function latestVersions(periods: readonly Period[]): Period[] {
  const rank = ({ end, endedBy }: Period): number =>
    endedBy === 'silence' ? 0 : end === undefined ? 1 : 2;
  const ranked = periods.toSorted((a, b) => rank(a) - rank(b));
  return [...new Map(ranked.map((period) => [period.id, period])).values()];
}
