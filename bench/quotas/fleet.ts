// The instances of one trial, each with its own limiter and its own connections to Redis.
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../fleet/redis.js';
import { CONTESTANTS } from './contestants.js';
import { QUOTA } from './provider.js';

export interface Trial {
  readonly contestant: string;
  readonly instances: number;
  /** A backlog always has more calls than the quota allows. A trickle uses a quarter of it. */
  readonly load: 'backlog' | 'trickle';
  readonly seconds: number;
}

const trial = JSON.parse(process.argv[2]!) as Trial & { redisPort: number; url: string };
const agent = new Agent({ keepAlive: true });

const request = (path = '/'): Promise<unknown> =>
  new Promise((resolve) => {
    get(trial.url + path, { agent }, (response) => response.resume().on('end', resolve));
  });

const fleet = await Promise.all(
  Array.from({ length: trial.instances }, async () => {
    const client = connect(trial.redisPort);
    await client.ping();
    return CONTESTANTS[trial.contestant]!(client, `trial-${process.pid}`);
  }),
);
// Opening a hundred sockets at once would hold up the first requests.
await Promise.all(Array.from({ length: 2 * QUOTA.limit }, () => request('/warm-up')));
process.send!('ready');
await once(process, 'message');

/** The time from each call to the start of its work. */
const delays: number[] = [];

function call(instance: number): Promise<unknown> {
  const calledAt = performance.now();
  return fleet[instance % fleet.length]!(() => {
    delays.push(performance.now() - calledAt);
    return request();
  });
}

async function worker(instance: number): Promise<never> {
  for (;;) await call(instance);
}

if (trial.load === 'backlog') for (let i = 0; i < 4 * QUOTA.limit; i++) void worker(i);
else setInterval(() => void call(delays.length), (4 * QUOTA.per) / QUOTA.limit);
await sleep(trial.seconds * 1000);
process.send!(delays, () => process.exit());
