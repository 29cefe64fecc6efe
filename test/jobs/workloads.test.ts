import { describe, expect, test } from 'vitest';
import { adaptive, defaultRules } from '../../bench/jobs/contestants.js';
import { scorerOf } from '../../bench/jobs/score.js';
import { missesOf } from '../../bench/jobs/targets.js';
import { givenTrials } from '../../bench/jobs/trials.js';

// The workloads of `npm run bench:jobs`, on one seed.
describe.each(givenTrials([1]))('$name', (trial) => {
  const { group, incident } = trial.workload;
  const contestants = group === 'harmless' && !incident ? { adaptive, defaultRules } : { adaptive };

  test.each(Object.entries(contestants))(
    'meets its targets with %s',
    { timeout: 120_000 },
    async (_, contestant) => {
      expect(missesOf(group, await scorerOf(trial)(contestant))).toEqual([]);
    },
  );
});
