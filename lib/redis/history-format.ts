// How the history is stored. docs/reference/fleet-format.md describes it, and script/history.lua writes it.
import * as v from 'valibot';
import type { HistoryEntry } from '../types/events.js';
import { type Period, PERIOD_KINDS, type StampedEntry, subjectOf } from '../history/period.js';
import type { RedisClock } from './clock.js';
import { json, time } from './format.js';

const counts = v.record(v.string(), v.number());

const entry = v.pipe(
  v.looseObject({
    type: v.picklist(['opened', 'closed', 'limited', 'unlimited', 'action', 'keys']),
    circuit: v.string(),
    at: v.string(),
    reason: v.optional(v.string()),
  }),
  v.transform((fields) => fields as unknown as HistoryEntry),
);

/** An item of the stream. One with no `source` is from release 0.1 or 0.2. */
export const streamItemSchema = json(
  v.object({ id: v.string(), stamp: time, entry, source: v.optional(v.string()) }),
);

const period = v.looseObject({
  id: v.string(),
  kind: v.picklist(PERIOD_KINDS),
  circuit: v.string(),
  start: time,
  counts,
  opening: v.optional(entry),
  closing: v.optional(entry),
});

/** `silent` says that the script has ended it, at `to`. */
const envelope = v.object({
  text: json(period),
  to: v.optional(v.string()),
  silent: v.optional(v.boolean()),
});

export const ongoingSchema = json(envelope);

const names = v.record(json(v.string()) as v.GenericSchema<string>, v.boolean());

export const groupSchema = json(
  v.object({
    periods: v.pipe(v.array(envelope), v.minLength(1)),
    merged: v.optional(v.object({ instances: names, counts })),
  }),
);

/** The same period on another clock. */
export function shifted(period: Period, by: number): Period {
  const { start, end, countedAt } = period;
  return {
    ...period,
    start: start + by,
    end: end && end + by,
    countedAt: countedAt && countedAt + by,
  };
}

/** An action or a fleet's decision, as the script takes it. */
export function itemOf(item: StampedEntry, clock: RedisClock): object {
  const text = JSON.stringify({ ...item, stamp: clock.fromLocal(item.stamp), source: 'entry' });
  return item.entry.type === 'action' ? { action: text } : { decision: text };
}

/** A period, with the few facts that the script needs in order to store it. */
export function envelopeOf(local: Period, clock: RedisClock): object {
  const period = shifted(local, clock.fromLocal(0));
  const { id, cause, instance, start, end, endedBy, counts, opening } = period;
  const isRestart = endedBy === 'shutdown' && opening?.trigger !== 'manual';
  return {
    id,
    subject: subjectOf(period),
    from: String(start),
    to: end?.toString(),
    // Release 0.3 needs it, in order to end the period of an instance that has gone silent.
    gap: 0,
    instance: JSON.stringify(instance),
    follows: opening?.trigger === 'fleet',
    // Or each restart would store a period for every forced key, and push the outages out.
    dispensable: cause === 'force-open' && isRestart && !counts.refused,
    counts,
    text: JSON.stringify(period),
  };
}
