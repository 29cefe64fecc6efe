import type * as v from 'valibot';
import { MAX_HISTORY } from '../history/history.js';
import type { HistoryRecords, Period, StampedEntry } from '../history/period.js';
import { isByHand } from '../history/period.js';
import type { RedisClock } from './clock.js';
import type { StoredHistory } from './connection.js';
import { groupSchema, ongoingSchema, shifted, streamItemSchema } from './history-format.js';
import type { Reader } from './reader.js';

/** An opening of release 0.1 or 0.2 is given this length, to reach the span that its closing tells of. */
const LEGACY_OPENING_MS = 100;

/** Every record that can be read, on the local clock. A period may be there in several versions. */
export function recordsOf(read: StoredHistory, reader: Reader, clock: RedisClock): HistoryRecords {
  const { stream, fields, askedAt } = read;
  const now = clock.fromLocal(askedAt);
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
  periods.push(...entries.filter(({ source }) => !source).flatMap(legacyPeriod));
  return {
    periods: periods.map((period) => shifted(period, clock.toLocal(0))),
    entries: entries.map((item) => ({ ...item, stamp: clock.toLocal(item.stamp) })),
  };
}

function periodsOf({ periods, merged }: v.InferOutput<typeof groupSchema>): Period[] {
  const kept = periods
    .map(({ text, silent, to }) =>
      silent ? silenced(text as Period, Number(to)) : (text as Period),
    )
    .map(withCause)
    .sort((a, b) => a.start - b.start);
  if (!merged) return kept;
  const { id, kind, cause, circuit, key, start } = kept[0]!;
  // A group of release 0.3 may hold several causes.
  const end = Math.max(...kept.filter((one) => one.cause === cause).map((one) => one.end!));
  const rest = { counts: merged.counts, mergedFrom: Object.keys(merged.instances) };
  return [...kept, { id: `${id}:merged`, kind, cause, circuit, key, start, end, ...rest }];
}

/** Release 0.3 stored no cause, but an opening shows it. Only a forced one has no wait. */
function withCause(period: Period): Period {
  const { kind, opening } = period;
  if (kind !== 'open') return kind === 'fault' ? { cause: 'inject', ...period } : period;
  if (opening && !isByHand(opening)) return { cause: 'failures', ...period };
  return { cause: opening && 'retryAfterMs' in opening ? 'trip' : 'force-open', ...period };
}

/** Releases 0.1 and 0.2 stored openings and closings with nothing to tie them together. */
function legacyPeriod({ id, stamp, entry }: StampedEntry): Period | [] {
  if (entry.type === 'action') return [];
  const { circuit, key, instance } = entry;
  const common = { id, circuit, key, instance, start: stamp, end: stamp, legacy: true };
  if (entry.type === 'keys') {
    const { opened, closed, keys } = entry;
    return { ...common, kind: 'flood', counts: { opened, closed }, keys };
  }
  const kind = entry.type === 'opened' || entry.type === 'closed' ? 'open' : 'limit';
  if (entry.type === 'opened' || entry.type === 'limited') {
    const end = stamp + LEGACY_OPENING_MS;
    return { ...common, kind, end, opening: entry, endedBy: 'unrecorded', counts: {} };
  }
  const { durationMs, refused } = entry;
  return { ...common, kind, start: stamp - durationMs, closing: entry, counts: { refused } };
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
