import type { Random } from '../drills/world.js';

/** A token bucket if it has a `burst`, and otherwise a fixed window. Calls beyond it get a 429. */
export interface Quota {
  readonly limit: number;
  readonly seconds: number;
  readonly burst?: number;
  /** Whether a 429 says when there is room again. */
  readonly retryAfter?: boolean;
}

/** A time in which every call that is sent fails, hangs, or takes `factor` times as long. */
export interface Incident {
  readonly kind: 'outage' | 'hang' | 'slowdown';
  /** In seconds. */
  readonly from: number;
  readonly seconds: number;
  readonly factor?: number;
}

/** A dependency, and what all its callers have in common. */
export interface Conditions {
  readonly instances: number;
  /** Infinity for none. */
  readonly timeoutMs: number;
  /** The mean time that a call is worked on. */
  readonly ms: number;
  /** The sigma of a log-normal latency. At 0, calls are within a tenth of the mean. */
  readonly tail: number;
  /** The chance that an attempt gets a 503. */
  readonly failure: number;
  /** How long a failure takes, if not as long as a success. */
  readonly errorMs?: number;
  /** The chance that an attempt gets no answer at all. */
  readonly hang: number;
  /** The share of items that fail however often they are tried. */
  readonly hopeless: number;
  readonly workers: number;
  /** Calls that may wait for a worker. The rest get a 503. */
  readonly queue: number;
  readonly quota?: Quota;
  readonly incident?: Incident;
}

/** What a caller is given. `call` never rejects, and its `ms` replaces the workload's. */
export interface Tools {
  readonly call: (how?: { ms?: number; live?: boolean }) => Promise<void>;
  readonly random: Random;
}

export type Caller = (tools: Tools) => Promise<unknown>;

/** Calls that cannot wait, to a dependency that gives no reason to refuse one. */
export interface Batch extends Conditions {
  readonly group: 'harmless';
  readonly caller: Caller;
}

/** Work that may be late and must not be lost. A shared job has live calls on its circuit. */
export interface Job extends Conditions {
  readonly group: 'jobs' | 'shared';
  readonly items: number;
  /** The items that the caller has in hand at once. Infinity is one `Promise.all`. */
  readonly size: number;
  /** If set, `size` is that of a slice, and the caller rests this long between slices. */
  readonly restMs?: number;
  /** Calls a second that cannot wait. */
  readonly liveRate: number;
}

export type Workload = Batch | Job;

export const GROUPS = ['harmless', 'jobs', 'shared'] as const;

/** What every contestant may spend on one item of a job. */
export const ATTEMPTS = 10;

export const DEFAULTS = {
  instances: 1,
  timeoutMs: 2000,
  ms: 30,
  tail: 0,
  failure: 0,
  hang: 0,
  hopeless: 0,
  workers: Infinity,
  queue: Infinity,
} satisfies Conditions;

export const batch = (caller: Caller, conditions?: Partial<Conditions>): Batch => ({
  group: 'harmless',
  caller,
  ...DEFAULTS,
  ...conditions,
});

export const job = (fields: Partial<Job> & Pick<Job, 'items'>): Job => ({
  group: fields.liveRate ? 'shared' : 'jobs',
  size: Infinity,
  liveRate: 0,
  ...DEFAULTS,
  ...fields,
});

export const perSecond = (limit: number): Quota => ({ limit, seconds: 1, burst: limit });

/** The incident that is under way at a time in milliseconds. */
export const incidentAt = ({ incident }: Conditions, now: number): Incident | undefined =>
  incident && now >= incident.from * 1000 && now < (incident.from + incident.seconds) * 1000
    ? incident
    : undefined;

/** The calls a second that the dependency can serve in the long run. */
export const capacityOf = ({ quota, workers, ms }: Conditions): number =>
  Math.min(quota ? quota.limit / quota.seconds : Infinity, (1000 * workers) / ms);
