// The figures that must hold, which `npm run bench -- check` plays.
import type { Workload } from './jobs/workload.js';
import type { Setting } from './settings.js';

export interface DrillBounds {
  readonly set: 'given' | 'held-out';
  readonly setting: Setting;
  readonly seeds: number;
  /** The most, as a mean over the set. */
  readonly regret: number;
  /** The least, per 100 calls. */
  readonly served?: number;
  /** The most by which any drill's regret may exceed that with no breaker. */
  readonly harm?: number;
}

export interface WorkloadBounds {
  /** Given workloads of these groups, or generated ones of this family or group. */
  readonly from: readonly Workload['group'][] | 'mixed' | 'harmless' | 'slow' | 'blame';
  readonly settings: readonly Setting[];
  /** The least per 100 that meet all their targets. */
  readonly passing: number;
  /** Whether every job must keep all its items, even one that misses its other targets. */
  readonly losesNothing?: boolean;
}

export const DRILL_BOUNDS: readonly DrillBounds[] = [
  { set: 'given', setting: 'ours', seeds: 4, regret: 2, served: 75.5 },
  { set: 'held-out', setting: 'ours', seeds: 4, regret: 2.8 },
  { set: 'given', setting: 'client', seeds: 2, regret: 2.5, served: 75, harm: 1.5 },
  { set: 'given', setting: 'nobody', seeds: 2, regret: 2.5, served: 75, harm: 1.5 },
];

export const WORKLOAD_BOUNDS: readonly WorkloadBounds[] = [
  { from: ['harmless', 'jobs', 'shared'], settings: ['ours', 'client'], passing: 100 },
  { from: ['blame', 'defaults'], settings: ['ours', 'client', 'nobody'], passing: 100 },
  { from: ['slow'], settings: ['ours', 'nobody'], passing: 100 },
  { from: 'mixed', settings: ['ours', 'client'], passing: 97, losesNothing: true },
  { from: 'harmless', settings: ['client'], passing: 98 },
  { from: 'slow', settings: ['nobody'], passing: 98 },
  { from: 'blame', settings: ['ours', 'client', 'nobody'], passing: 95 },
];

/** What a generated scenario must reach, beside the same app without the library. */
export const BESIDE_CONTROL = { served: 97, timeFactor: 2, extraSeconds: 60 };
