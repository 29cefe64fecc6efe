// What the history stores. Times are on this process's monotonic clock, and a store converts them.
import type { CircuitEventOf, HistoryEntry } from '../types/events.js';

export interface Address {
  readonly circuit: string;
  readonly key?: string | undefined;
}

export type Opening = CircuitEventOf<'opened' | 'limited'> & { unlisted?: number };
export type Closing = CircuitEventOf<'closed' | 'unlimited'>;
export type Action = Extract<HistoryEntry, { type: 'action' }>;

/** The last two are summaries: of a flood of keys, and of brief changes that came too often. */
export const PERIOD_KINDS = ['open', 'limit', 'fault', 'flood', 'brief'] as const;

/** The dependency's `failures`, failures under an injected `fault`, or the name of an action. */
export type Cause = 'failures' | 'fault' | 'trip' | 'force-open' | 'inject';

/** Calls `refused`, where that is known, and for a summary the events that it stands for. */
export type Counts = Partial<Record<'refused' | Opening['type'] | Closing['type'], number>>;

/** A time for which one instance had a circuit or key open for one cause, limited, or faulty. */
export interface Period extends Address {
  readonly id: string;
  readonly kind: (typeof PERIOD_KINDS)[number];
  readonly cause?: Cause;
  /** Present where there is a store. */
  readonly instance?: string;
  readonly start: number;
  /** Absent while it lasts. */
  end?: number;
  opening?: Opening;
  closing?: Closing;
  /** Why it ended without a recovery, which may be that another cause took over. */
  endedBy?: Cause | 'shutdown' | 'eviction' | 'silence' | 'expiry' | 'unrecorded';
  counts: Counts;
  /** An operator or the fleet opened it, its wait is over, and no call has failed since. */
  awaitsCall?: boolean;
  dryRun?: boolean;
  /** For a summary: the first keys that it left out, and when it last counted an event. */
  keys?: string[];
  countedAt?: number;
  /** Set if it stands for the periods of these instances, whose details a store has dropped. */
  mergedFrom?: string[];
  /** It repeats an entry of release 0.1 or 0.2. */
  legacy?: boolean;
}

/** An entry that is no part of a period: an action, a fleet's decision, or an earlier release's. */
export interface StampedEntry {
  readonly id: string;
  readonly stamp: number;
  readonly entry: HistoryEntry;
}

export interface HistoryRecords {
  readonly periods: readonly Period[];
  readonly entries: readonly StampedEntry[];
}

export const addressOf = ({ circuit, key }: Address): string => JSON.stringify([circuit, key]);

/** Only periods with the same subject can be parts of one incident. */
export const subjectOf = ({ circuit, key, kind, cause }: Period): string =>
  JSON.stringify([circuit, key, kind, cause]);

export const isSummary = ({ kind }: Period): boolean => kind === 'flood' || kind === 'brief';

export const opensByOrder = (cause?: string): cause is 'trip' | 'force-open' =>
  cause === 'trip' || cause === 'force-open';

/** Whether an operator caused it. The fleet passes on actions too, but gives a vote this reason. */
export const isByHand = ({ trigger, reason }: Opening): boolean =>
  trigger === 'manual' || (trigger === 'fleet' && !/^\d+ instances? opened it$/.test(reason));

export const goesOn = ({ end }: Period): boolean => end === undefined;

export const isActive = (period: Period): boolean => goesOn(period) && !period.awaitsCall;

export const totalOf = (periods: readonly Period[], what: keyof Counts): number =>
  periods.reduce((sum, { counts }) => sum + (counts[what] ?? 0), 0);

/** How many of a flood's openings and limits have not ended. */
export function unrecovered(periods: readonly Period[]): number {
  const floods = periods.filter(({ kind }) => kind === 'flood');
  const total = (what: keyof Counts): number => totalOf(floods, what);
  return total('opened') + total('limited') - total('closed') - total('unlimited');
}
