import { describe, expect, test } from 'vitest';
import { adaptive, classic } from '../../bench/jobs/contestants.js';
import { scorerOf } from '../../bench/jobs/score.js';
import { missesOf } from '../../bench/jobs/targets.js';
import { givenTrials } from '../../bench/jobs/trials.js';

// The benchmark's given workloads, on one seed and in one setting each: our timeout for batches and
// jobs, and no options for the rest. `npm run bench -- check` plays more seeds and settings.
describe.each(givenTrials([1]))('$name', (trial) => {
  const { group, incident } = trial.workload;
  const contestants = group === 'harmless' && !incident ? { adaptive, classic } : { adaptive };

  test.each(Object.entries(contestants))('meets its targets with %s', async (_, contestant) => {
    const setting = ['harmless', 'jobs', 'shared'].includes(group) ? 'ours' : 'client';
    expect(missesOf(group, await scorerOf(trial, setting)(contestant))).toEqual([]);
  });
});
