import { describe, expect, it } from 'vitest';
import { atLeast, atMost, holds, worst } from '../../bench/checks.js';
import { CONTESTANTS } from '../../bench/drills/contestants.js';
import { scoreOf } from '../../bench/drills/scores.js';
import { drill, steady } from '../../bench/drills/world.js';
import { all, burst, each, every, inTurn, pause, pool } from '../../bench/jobs/callers.js';
import { overTimeout, timeoutAlone } from '../../bench/jobs/contestants.js';
import { control } from '../../bench/jobs/control.js';
import { leastOf } from '../../bench/jobs/least.js';
import { play } from '../../bench/jobs/play.js';
import { scorerOf } from '../../bench/jobs/score.js';
import { missesOf } from '../../bench/jobs/targets.js';
import { FAMILIES, generatedTrial, seedsFor } from '../../bench/jobs/trials.js';
import { inSetting, perSecond, scenario } from '../../bench/jobs/workload.js';

const played = (workload, contestant) => play(workload, workload.caller, contestant, 1);

const missed = async (workload, contestant) => {
  const trial = { name: '', shape: '', workload, seeds: [1], leastOf };
  return missesOf('blame', await scorerOf(trial)(contestant));
};

/** The errors that the work itself rejects with. */
async function errorsIn(workload) {
  const errors: any[] = [];
  const note = (work) => work().catch((error) => errors.push(error));
  await played(
    workload,
    overTimeout(() => ({ urgent: note })),
  );
  return errors;
}

describe('the settings', () => {
  it('give the timeout to the client only in `client`', async () => {
    const tooSlow = scenario(burst(1), { ms: 5000, timeoutMs: 1000 });
    expect(await errorsIn(inSetting(tooSlow, 'client'))).toMatchObject([{ name: 'TimeoutError' }]);
    expect(await errorsIn(inSetting(tooSlow, 'ours'))).toEqual([]);
    expect(await errorsIn(inSetting(tooSlow, 'nobody'))).toEqual([]);
  });

  it.each([
    ['ours', 5000, 0],
    ['client', 5000, 0],
    ['nobody', 5000, 100],
    ['nobody', 11_000, 0],
  ] as const)('in %s, count answers after %d ms as %d%% served', async (setting, ms, served) => {
    const slow = drill('healthy', 30, () => ({ ...steady(1), serviceMs: () => ms }));
    expect(await scoreOf(slow, CONTESTANTS['no breaker'], [1], setting)).toMatchObject({ served });
  });
});

describe('the dependency', () => {
  it('locks everyone out once its limit is crossed, and says for how long', async () => {
    const caller = inTurn(burst(6), pause(10), burst(1), pause(20), burst(5));
    const lockout = { seconds: 30, hint: 'left' } as const;
    for (const limit of [
      { quota: perSecond(5), lockout },
      { lockout: { ...lockout, inFlight: 5 } },
    ]) {
      expect(await errorsIn(scenario(caller, limit))).toMatchObject([
        { status: 429, headers: { 'retry-after': '30' } },
        { status: 429, headers: { 'retry-after': '20' } },
      ]);
    }
  });

  it.each([
    [5, 20],
    [10, 10],
    [40, 20],
  ])('with a knee at 10, serves a pool of %d in %d s', async (size, seconds) => {
    const fields = { ms: 100, knee: { calls: 10, fall: 0.5 } };
    const run = await played(scenario(pool(1000, size), fields), timeoutAlone);
    expect(Math.abs(run.seconds / seconds - 1)).toBeLessThan(0.03);
  });
});

describe('a scenario', () => {
  it("takes the control's time from its good items, which bad ones do not hold up", async () => {
    const fault = { error: 429, retryAfter: 60 };
    const caller = each(1000, Infinity, (item) => (item < 100 ? { fault } : {}));
    const run = await played(scenario(caller, { ms: 100 }), control);
    expect(run).toMatchObject({ calls: 900, served: 900 });
    expect(run.servedSeconds).toBeCloseTo(10, 0);
  });

  it("allows a job twice the control's time and a minute", async () => {
    const late = (seconds) =>
      overTimeout((timed) => ({
        patient: (work) =>
          new Promise((go) => setTimeout(go, seconds * 1000)).then(() => timed(work)),
      }));
    const tenSeconds = scenario(all(100), { ms: 1000 });
    expect(await missed(tenSeconds, late(75))).toEqual([]);
    expect(await missed(tenSeconds, late(85))).toEqual([expect.stringMatching(/^seconds 86/)]);
  });

  it('holds a refusal against a contestant only if the request would have been served', async () => {
    const refusingFrom = (first) => {
      let count = 0;
      return overTimeout((timed) => ({
        urgent: (work) => (count++ % 20 < first ? timed(work) : Promise.reject(new Error('No'))),
      }));
    };
    const roomForHalf = scenario(
      every(1, 5, () => burst(20)),
      { workers: 10, queue: 0 },
    );
    expect(await missed(roomForHalf, refusingFrom(10))).toEqual([]);
    expect(await missed(roomForHalf, refusingFrom(9))).toEqual(['served 90 < 97']);
  });
});

it('gives no seed to two families, or to both tuning and reporting', () => {
  const seeds = FAMILIES.flatMap((family) => [
    ...seedsFor(family, 'tuning', 500),
    ...seedsFor(family, 'reporting', 500),
  ]);
  expect(new Set(seeds).size).toBe(3000);
});

it.each(['blame', 'slow'] as const)('generates %s workloads that repeat for a seed', (family) => {
  for (const seed of seedsFor(family, 'tuning', 200)) {
    const { name, workload } = generatedTrial(seed);
    expect(workload.group).toBe(family);
    expect(name).not.toContain('NaN');
    expect(generatedTrial(seed).name).toBe(name);
  }
});

it('fails a check whose figure could not be measured', () => {
  expect(holds(worst([atLeast('served', 99, 97), atLeast('served', NaN, 97)]))).toBe(false);
  expect(worst([atMost('lost', 0, 1), atMost('lost', 2, 1)]).value).toBe(2);
});
