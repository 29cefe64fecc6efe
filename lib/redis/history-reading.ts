import type * as v from 'valibot';
import {
  addressOf,
  type Cause,
  type HistoryRecords,
  isByHand,
  type Opening,
  type Period,
  type StampedEntry,
} from '../events/incidents/period.js';
import { MAX_HISTORY } from '../events/history.js';
import { groupSchema, ongoingSchema, streamItemSchema } from './history-format.js';
import type { Reader } from './reader.js';

/** An opening of release 0.1 or 0.2 is given this length, to reach the span that its closing tells of. */
const LEGACY_OPENING_MS = 100;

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
    periods.push(withCause(now > heardAt + lifetime ? silenced(ongoing, heardAt) : ongoing));
  }

  // Release 0.3 repeated its periods in the stream, under that source.
  const items = [...texts]
    .flatMap((text) => reader.read(streamItemSchema, text) ?? [])
    .filter(({ source }) => source !== 'period');
  // An older action may linger in the stream, and its override would seem never to have ended.
  const actions = items.filter(({ entry }) => entry.type === 'action');
  const stale = new Set(actions.sort((a, b) => b.stamp - a.stamp).slice(MAX_HISTORY));
  const entries = items.filter((item) => !stale.has(item));
  const legacy = legacyPeriods(entries.filter(({ source }) => !source));
  return { periods: [...periods, ...legacy], entries };
}

function periodsOf({ periods, merged }: v.InferOutput<typeof groupSchema>): Period[] {
  const kept = periods
    .map(({ text, silent, to }) =>
      withCause(silent ? silenced(text as Period, to!) : (text as Period)),
    )
    .sort((a, b) => a.start - b.start);
  if (!merged) return kept;
  const { id, kind, cause, circuit, key, start } = kept[0]!;
  // A group of release 0.3 may hold several causes.
  const end = Math.max(...kept.filter((one) => one.cause === cause).map((one) => one.end!));
  const rest = { counts: merged.counts, mergedFrom: Object.keys(merged.instances) };
  return [...kept, { id: `${id}:merged`, kind, cause, circuit, key, start, end, ...rest }];
}

/** Earlier releases stored no cause, but an opening shows it. Only a forced one has no wait. */
function causeOf(opening: Opening | undefined): Cause {
  if (opening && !isByHand(opening)) return 'failures';
  return opening && 'retryAfterMs' in opening ? 'trip' : 'force-open';
}

function withCause(period: Period): Period {
  if (period.kind === 'fault') return { cause: 'inject', ...period };
  return period.kind === 'open' ? { cause: causeOf(period.opening), ...period } : period;
}

/** Releases 0.1 and 0.2 stored openings and closings with nothing to tie them together. */
function legacyPeriods(entries: readonly StampedEntry[]): Period[] {
  const causes = new Map<string, Cause>();
  return entries
    .toSorted((a, b) => a.stamp - b.stamp)
    .flatMap(({ id, stamp, entry }): Period[] => {
      if (entry.type === 'action') return [];
      const { circuit, key, instance } = entry;
      const common = { id, circuit, key, instance, start: stamp, end: stamp, legacy: true };
      if (entry.type === 'keys') {
        const { opened, closed, keys } = entry;
        return [{ ...common, kind: 'flood', counts: { opened, closed }, keys }];
      }
      if (entry.type === 'opened') causes.set(addressOf(entry), causeOf(entry));
      const ofState = entry.type === 'opened' || entry.type === 'closed';
      const cause = ofState ? (causes.get(addressOf(entry)) ?? 'failures') : undefined;
      const period = { ...common, kind: ofState ? 'open' : 'limit', cause, counts: {} } as const;
      if (entry.type === 'opened' || entry.type === 'limited') {
        return [
          { ...period, end: stamp + LEGACY_OPENING_MS, opening: entry, endedBy: 'unrecorded' },
        ];
      }
      const { durationMs, refused } = entry;
      return [{ ...period, start: stamp - durationMs, closing: entry, counts: { refused } }];
    });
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
