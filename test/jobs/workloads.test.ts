import { describe, expect, test } from 'vitest';
import { adaptive, classic } from '../../bench/jobs/contestants.js';
import { scorerOf } from '../../bench/jobs/score.js';
import { missesOf } from '../../bench/jobs/targets.js';
import { givenTrials } from '../../bench/jobs/trials.js';

// The benchmark's given workloads, on one seed.
const trials = givenTrials([1]).filter(({ workload }) =>
  ['harmless', 'jobs', 'shared'].includes(workload.group),
);

describe.each(trials)('$name', (trial) => {
  const { group, incident } = trial.workload;
  const contestants = group === 'harmless' && !incident ? { adaptive, classic } : { adaptive };

  test.each(Object.entries(contestants))(
    'meets its targets with %s',
    { timeout: 120_000 },
    async (_, contestant) => {
      expect(missesOf(group, await scorerOf(trial)(contestant))).toEqual([]);
    },
  );
});
