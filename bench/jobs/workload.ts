import type { CircuitOptions, ExecuteOptions } from 'nestjs-circuit-breaker';
import type { Random } from '../drills/world.js';
import type { ErrorKind } from '../errors.js';
import { patienceMs, type Setting, type Timing } from '../settings.js';

/** How an attempt fails. */
export interface Fault {
  readonly error: ErrorKind;
  /** In seconds. */
  readonly retryAfter?: number;
  /** How long it takes, if not the workload's `errorMs`. */
  readonly ms?: number;
}

/** A token bucket if it has a `burst`, and otherwise a fixed window. Calls beyond it get a 429. */
export interface Quota {
  readonly limit: number;
  readonly seconds: number;
  readonly burst?: number;
  /** Whether a 429 says when there is room again. */
  readonly retryAfter?: boolean;
}

/** Once a limit is crossed, every call gets a 429 for a time. */
export interface Lockout {
  readonly seconds: number;
  /** The limit on calls in flight. The quota is the other limit that can be crossed. */
  readonly inFlight?: number;
  /** Whether `Retry-After` gives the time that is left, or always the whole of it. */
  readonly hint?: 'left' | 'whole';
}

/** Beyond `calls` at once, a database's throughput falls as the load to the power of `-fall`. */
export interface Knee {
  readonly calls: number;
  readonly fall: number;
}

/**
 * A time in which every call that is sent fails, hangs for good, or takes `factor` times as long.
 * In a brownout a `share` of them fails, and in a pause they are answered once it is over.
 */
export interface Incident {
  readonly kind: 'outage' | 'hang' | 'slowdown' | 'brownout' | 'pause';
  /** In seconds. */
  readonly from: number;
  readonly seconds: number;
  readonly factor?: number;
  readonly share?: number;
  readonly fault?: Fault;
}

/** A dependency, and what all its callers have in common. */
export interface Conditions extends Timing {
  readonly instances: number;
  /** How long the answer to a call that cannot wait is of use, where no timeout says so. */
  readonly usefulMs: number;
  /** The mean time that a call is worked on. */
  readonly ms: number;
  /** The sigma of a log-normal latency. At 0, calls are within a tenth of the mean. */
  readonly tail: number;
  /** The chance that an attempt fails. */
  readonly failure: number;
  /** How it fails then, or when the queue is full, if not with a 503. */
  readonly fault?: Fault;
  /** How long a failure takes, if not as long as a success. */
  readonly errorMs?: number;
  /** The chance that an attempt gets no answer at all. */
  readonly hang: number;
  /** The share of items that fail however often they are tried. */
  readonly hopeless: number;
  readonly workers: number;
  /** Calls that may wait for a worker. The rest fail. */
  readonly queue: number;
  /** The seconds over which the workers are started, one after another. */
  readonly warmUp?: number;
  /** Takes the place of workers and their queue. */
  readonly knee?: Knee;
  readonly quota?: Quota;
  readonly lockout?: Lockout;
  readonly incident?: Incident;
}

/** What sets one call apart. */
export interface How {
  /** Replaces the workload's. */
  readonly ms?: number;
  /** A request, which cannot wait. */
  readonly live?: boolean;
  /** The caller's own trouble, which every attempt meets. */
  readonly fault?: Fault;
  /** When its run of the job began, if not at 0. */
  readonly since?: number;
}

/** What a caller is given. `call` never rejects. */
export interface Tools {
  readonly call: (how?: How) => Promise<void>;
  readonly random: Random;
}

export type Caller = (tools: Tools) => Promise<unknown>;

/** Calls that cannot wait, to a dependency that gives no reason to refuse one. */
export interface Batch extends Conditions {
  readonly group: 'harmless' | 'slow';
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

/** What is measured in a scenario. Calls with a fault of their own count only in `failed`. */
export interface Figures {
  /** Items that were not served. */
  readonly lost: number;
  /** Until the job's last item was served. Of several runs, the longest. */
  readonly seconds: number;
  /** Attempts per 100 items that served none. */
  readonly wasted: number;
  /** Requests served, per 100 that are served with no library. */
  readonly served: number;
  /** Per 100 requests. */
  readonly failed: number;
  /** Requests that were sent and would have succeeded, but whose caller got no answer. */
  readonly spoiled: number;
  /** Seconds from the start of the incident until a request is refused by an open circuit. */
  readonly opensAfter: number;
  /** Attempts that were sent in the incident, after its first error had come back. */
  readonly sentMeanwhile: number;
}

/** Requests, a job or both, where refusing or slowing down may be the wrong thing to do. */
export interface Scenario extends Conditions {
  readonly group: 'blame' | 'defaults';
  readonly caller: Caller;
  /** The least for `served`, and the most for the others. Without one, the control sets it. */
  readonly target?: Partial<Figures>;
  /** What the app sets on our circuit, besides the options of the setting. */
  readonly options?: CircuitOptions;
  /** Replaces the options of a job's calls. */
  readonly itemOptions?: ExecuteOptions<void>;
}

export type Workload = Batch | Job | Scenario;

export const GROUPS = ['harmless', 'jobs', 'shared', 'slow', 'blame', 'defaults'] as const;

export const isBatch = (workload: Workload): workload is Batch =>
  workload.group === 'harmless' || workload.group === 'slow';

export const isJob = (workload: Workload): workload is Job =>
  workload.group === 'jobs' || workload.group === 'shared';

/** What every contestant may spend on one item of a job. */
export const ATTEMPTS = 10;

export const DEFAULTS = {
  setting: 'ours',
  usefulMs: Infinity,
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

/** Work that is slow by nature. Nobody has a timeout for it, in any setting. */
export const slow = (caller: Caller, conditions?: Partial<Conditions>): Batch => ({
  ...batch(caller, conditions),
  group: 'slow',
  timeoutMs: Infinity,
});

export const scenario = (caller: Caller, fields?: Partial<Scenario>): Scenario => ({
  group: 'blame',
  caller,
  ...DEFAULTS,
  ...fields,
});

export const job = (fields: Partial<Job> & Pick<Job, 'items'>): Job => ({
  group: fields.liveRate ? 'shared' : 'jobs',
  size: Infinity,
  liveRate: 0,
  ...DEFAULTS,
  ...fields,
});

/**
 * With no timeout, no client could finish a job that has a call which is never answered. So there
 * a hang becomes a pause, and only batches lose calls.
 */
export function inSetting(workload: Workload, setting: Setting): Workload {
  if (setting !== 'nobody') return { ...workload, setting };
  const { timeoutMs, hang, incident } = workload;
  return {
    ...workload,
    setting,
    timeoutMs: Infinity,
    usefulMs: patienceMs(timeoutMs),
    hang: isBatch(workload) ? hang : 0,
    incident: incident?.kind === 'hang' ? { ...incident, kind: 'pause' } : incident,
  };
}

export const perSecond = (limit: number): Quota => ({ limit, seconds: 1, burst: limit });

/** The incident that is under way at a time in milliseconds. */
export const incidentAt = ({ incident }: Conditions, now: number): Incident | undefined =>
  incident && now >= incident.from * 1000 && now < (incident.from + incident.seconds) * 1000
    ? incident
    : undefined;

/** The calls a second that the dependency can serve in the long run. */
export const capacityOf = ({ quota, workers, ms }: Conditions): number =>
  Math.min(quota ? quota.limit / quota.seconds : Infinity, (1000 * workers) / ms);
