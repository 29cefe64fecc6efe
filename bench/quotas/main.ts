// A quota that a fleet shares through Redis, against a server that enforces it.
// Arguments: the seconds for each trial, and a part of the name of the contestants to run.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { loadavg } from 'node:os';
import { startRedis } from '../fleet/redis.js';
import { median, table } from '../report.js';
import { CONTESTANTS } from './contestants.js';
import type { Trial } from './fleet.js';
import { QUOTA, startProvider } from './provider.js';

const [given = '10', only = ''] = process.argv.slice(2);
const seconds = Number(given);
if (!(seconds >= 4)) throw new RangeError(`A trial needs at least 4 seconds, and not ${given}.`);
const contestants = Object.keys(CONTESTANTS).filter((name) => name.includes(only));
const redis = await startRedis();

/** By the mean time that a window's worth of requests took, after the first window. */
function quotaUsed(served: readonly number[]): number {
  const { limit, per } = QUOTA;
  const windows = Math.floor(served.length / limit) - 2;
  const times = served
    .slice(limit, 2 * limit)
    .map((at, i) => served[limit + i + windows * limit]! - at);
  return (windows * per) / median(times);
}

async function play(trial: Trial, answerMs: number): Promise<string[]> {
  const { url, served, rejected, ...provider } = await startProvider(answerMs);
  const settings = JSON.stringify({ ...trial, redisPort: redis.port, url });
  const child = fork(new URL('fleet.js', import.meta.url), [settings]);
  child.on('exit', (code) => code && process.exit(code));
  await once(child, 'message');
  const before = await redis.counters();
  child.send('go');
  const [delays] = (await once(child, 'message')) as [number[]];
  const after = await redis.counters();
  provider.close();
  const perCall = (counter: 'scripts' | 'commands'): string =>
    ((after[counter] - before[counter]) / delays.length).toFixed(2);
  const figure =
    trial.load === 'backlog'
      ? `${(100 * quotaUsed(served)).toFixed(1)}%`
      : `${median(delays).toFixed(2)} ms`;
  return [`${rejected.length}`, figure, perCall('scripts'), perCall('commands')];
}

const PER_CALL = ['Scripts a call', 'Commands a call'];

const backlogs = [['Instances', 'Answers take', 'Limiter', '429s', 'Quota used', ...PER_CALL]];
for (const instances of [1, 6, 20]) {
  for (const answerMs of [10, 1000]) {
    for (const contestant of contestants) {
      const figures = await play({ contestant, instances, load: 'backlog', seconds }, answerMs);
      backlogs.push([`${instances}`, `${answerMs} ms`, contestant, ...figures]);
    }
  }
}
table(`A backlog, with a quota of ${QUOTA.limit} a second`, backlogs);

const trickles = [['Limiter', '429s', 'Median delay', ...PER_CALL]];
for (const contestant of contestants) {
  const figures = await play({ contestant, instances: 6, load: 'trickle', seconds }, 10);
  trickles.push([contestant, ...figures]);
}
table('Six instances that use a quarter of the quota', trickles);
console.log(`\nCommands include those inside scripts. Load average: ${loadavg()[1]!.toFixed(1)}.`);
process.exit();
