// How the history is stored. docs/reference/fleet-format.md describes it, and script/history.lua writes it.
import * as v from 'valibot';
import type { HistoryEntry } from '../events/events.js';
import { floodEntry, isListed } from '../events/incidents/entries.js';
import { isSummary, type Period, PERIOD_KINDS, subjectOf } from '../events/incidents/period.js';
import { MINUTE } from '../events/once-a-minute.js';
import { json, time } from './format.js';

const timeText = v.pipe(v.string(), v.transform(Number), v.finite());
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

/** An item of the stream. One with no `source` that is not an action is from release 0.1 or 0.2. */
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
  to: v.optional(timeText),
  silent: v.optional(v.boolean()),
});

export const ongoingSchema = json(envelope);

export const groupSchema = json(
  v.object({
    from: timeText,
    to: timeText,
    periods: v.pipe(v.array(envelope), v.minLength(1)),
    merged: v.optional(
      v.object({
        instances: v.record(json(v.string()) as v.GenericSchema<string>, v.boolean()),
        counts,
      }),
    ),
  }),
);

/** The same period on another clock. */
export function shifted(period: Period, by: number): Period {
  const shift = (time: number | undefined): number | undefined =>
    time === undefined ? undefined : time + by;
  const { start, end, outageStart, countedAt } = period;
  const times = { end: shift(end), outageStart: shift(outageStart), countedAt: shift(countedAt) };
  return { ...period, start: start + by, ...times };
}

/** A period, with the few facts that the script needs in order to group it. */
export function envelopeOf(period: Period): object {
  const { id, kind, instance, outageStart, start, end, counts, opening } = period;
  return {
    id,
    subject: kind + subjectOf(period),
    from: String(outageStart ?? start),
    to: end?.toString(),
    gap: isSummary(period) ? MINUTE : 0,
    instance: JSON.stringify(instance),
    follows: opening?.trigger === 'fleet',
    counts,
    text: JSON.stringify(period),
  };
}

/** A period as entries of the stream, for releases 0.1 and 0.2. They cannot read those of a limit. */
export function mirrorOf(period: Period): { part: string; time: number; entry: HistoryEntry }[] {
  const { kind, opening, closing, start, end } = period;
  const flood = kind === 'flood' && end !== undefined && floodEntry(period);
  if (flood) return [{ part: 'keys', time: end, entry: flood }];
  if (kind !== 'open') return [];
  return [
    ...(opening && isListed(opening) ? [{ part: 'opened', time: start, entry: opening }] : []),
    ...(closing && isListed(closing) ? [{ part: 'closed', time: end!, entry: closing }] : []),
  ];
}
