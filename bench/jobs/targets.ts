import { atLeast, atMost, type Check, describeCheck, holds } from '../checks.js';
import type { Score } from './score.js';
import type { Workload } from './workload.js';

/** The attempts per 100 items that a job may waste. */
export const wasteAllowed = (unavoidable: number): number => Math.max(15, unavoidable + 5);

/** Each figure that has a target. A scenario's score brings its own. */
export function checksOf(group: Workload['group'], score: Score): readonly Check[] {
  const { lost, time = 0, wasted = 0, unavoidable = 0, live = 100, checks } = score;
  if (checks) return checks;
  if (group === 'harmless' || group === 'slow') return [atMost('lost', lost, 1)];
  return [
    atMost('lost', lost, 0),
    atMost('time', time, group === 'jobs' ? 1.3 : 1.5),
    group === 'jobs'
      ? atMost('wasted', wasted, wasteAllowed(unavoidable))
      : atLeast('live', live, 95),
  ];
}

/** Names each figure that misses its target, with its value and that target. */
export const missesOf = (group: Workload['group'], score: Score): string[] =>
  checksOf(group, score)
    .filter((check) => !holds(check))
    .map(describeCheck);
