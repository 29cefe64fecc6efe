// What the history stores. Times are on this process's monotonic clock, and a store converts them.
import type { CircuitEventOf, HistoryEntry } from '../events.js';

export interface Address {
  readonly circuit: string;
  readonly key?: string | undefined;
}

export type Opening = CircuitEventOf<'opened' | 'limited'> & { unlisted?: number };
export type Closing = CircuitEventOf<'closed' | 'unlimited'>;

/** The last two are summaries: of a flood of keys, and of an adaptive circuit's brief changes. */
export const PERIOD_KINDS = ['open', 'limit', 'fault', 'flood', 'brief'] as const;

export type PeriodKind = (typeof PERIOD_KINDS)[number];

/** Calls `refused`, and for a summary the events that it stands for. */
export type Counts = Partial<Record<'refused' | Opening['type'] | Closing['type'], number>>;

/** A time for which a circuit or key was open, limited or given a fault, on one instance. */
export interface Period extends Address {
  readonly id: string;
  readonly kind: PeriodKind;
  /** Present where there is a store. */
  readonly instance?: string;
  readonly start: number;
  /** Absent while it lasts. */
  end?: number;
  /** When the outage began, if it is older than the instance. */
  outageStart?: number;
  opening?: Opening;
  closing?: Closing;
  /** Why it ended without a recovery. An earlier release may have left the end `unrecorded`. */
  endedBy?: 'shutdown' | 'eviction' | 'silence' | 'expiry' | 'unrecorded';
  counts: Counts;
  /** No call had succeeded on this instance, so it may go on from an outage before a restart. */
  neverSucceeded?: boolean;
  /** An operator or the fleet opened it, its wait is over, and no call has failed since. */
  awaitsCall?: boolean;
  dryRun?: boolean;
  /** For a summary: the first keys that it left out, and when it last counted an event. */
  keys?: string[];
  countedAt?: number;
  /** Set if it stands for the periods of these instances, which a store has merged. */
  mergedFrom?: string[];
  /** It was worked out from the entries of release 0.1 or 0.2. */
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

/** The most periods that are kept once they have ended, and the most actions. */
export const MAX_PERIODS = 500;
export const MAX_ACTIONS = 1000;

/** An address as a key for a map. */
export const addressOf = ({ circuit, key }: Address): string => JSON.stringify([circuit, key]);

/** At most one period of a kind goes on at an address, so this finds it. */
export const periodKey = (address: Address, kind: PeriodKind): string => kind + addressOf(address);

export const kindOf = ({ type }: Opening | Closing): 'open' | 'limit' =>
  type === 'opened' || type === 'closed' ? 'open' : 'limit';

/** What openings and limits are counted by, where there may be too many. A circuit's keys share one. */
export const topicOf = (type: Opening['type'], { circuit, key }: Address): string =>
  JSON.stringify([type, circuit, key !== undefined]);

/** Whether an action on `target` reaches `other`. One on a whole circuit reaches its keys. */
export const covers = (target: Address, other: Address): boolean =>
  target.circuit === other.circuit && (target.key === undefined || target.key === other.key);

export const isSummary = ({ kind }: Period): boolean => kind === 'flood' || kind === 'brief';

/** Only periods with the same subject can be parts of one incident. */
export function subjectOf(period: Period): string {
  const { circuit, key, kind, id } = period;
  if (kind === 'fault') return JSON.stringify([circuit, key, id]);
  return isSummary(period) ? JSON.stringify([circuit, key, kind]) : addressOf(period);
}

export const toWallTime = (time: number): number =>
  Math.round(Date.now() - (performance.now() - time));
