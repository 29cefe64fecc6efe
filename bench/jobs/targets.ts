import type { Score } from './score.js';
import type { Workload } from './workload.js';

/** The attempts per 100 items that a job may waste. */
export const wasteAllowed = (unavoidable: number): number => Math.max(15, unavoidable + 5);

const shown = (value: number): number => Number(value.toPrecision(3));

const atMost = (figure: string, value: number, most: number): string[] =>
  value <= most ? [] : [`${figure} ${shown(value)} > ${shown(most)}`];

/** Names each figure that misses its group's target, with its value and that target. */
export function missesOf(group: Workload['group'], score: Score): string[] {
  const { lost, time = 0, wasted = 0, unavoidable = 0, live = 100 } = score;
  if (group === 'harmless') return atMost('lost', lost, 1);
  return [
    ...atMost('lost', lost, 0),
    ...atMost('time', time, group === 'jobs' ? 1.3 : 1.5),
    ...(group === 'jobs' ? atMost('wasted', wasted, wasteAllowed(unavoidable)) : []),
    ...(live >= 95 ? [] : [`live ${shown(live)} < 95`]),
  ];
}
