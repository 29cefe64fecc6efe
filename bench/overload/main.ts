import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTESTANTS, type Name } from '../drills/contestants.js';
import { traffic } from '../drills/traffic.js';
import { seeded, worldOf } from '../drills/world.js';
import { median, table, whole } from '../report.js';
import { CAPACITY, OVERLOAD, realClock, SURGE } from './setting.js';

const NAMES: Name[] = ['adaptive', 'classic', 'cockatiel, exponential'];

/** Plays the overload in real time, against a server of its own in another process. */
async function measure(name: Name): Promise<string[]> {
  const server = fork(new URL('server.js', import.meta.url));
  const [port] = (await once(server, 'message')) as [number];
  const agent = new Agent({ keepAlive: true });
  const random = seeded(1);
  const world = worldOf(OVERLOAD, random);
  const [protect] = await CONTESTANTS[name](world);
  const clock = realClock();
  const inSurge = (): boolean => clock.now() >= SURGE.from * 1000;
  const servedMs: number[] = [];
  let wasted = 0;

  async function call(): Promise<void> {
    const startedAt = clock.now();
    let sent = false;
    try {
      await protect!(async () => {
        sent = true;
        const request = get({ host: '127.0.0.1', port, agent }, (response) => response.resume());
        await once(
          request.on('error', () => {}),
          'response',
        );
      });
      if (inSurge()) servedMs.push(clock.now() - startedAt);
    } catch {
      if (sent) wasted++;
    }
  }

  for (const { at } of traffic(OVERLOAD, world, random)) {
    if (at > clock.now()) await sleep(at - clock.now());
    void call();
  }
  const share = (100 * servedMs.length) / (CAPACITY * SURGE.length);
  const row = [
    name,
    whole(servedMs.length),
    `${whole(share)}%`,
    whole(wasted),
    `${whole(median(servedMs))} ms`,
  ];
  agent.destroy();
  server.disconnect();
  return row;
}

const rows = [['', 'Served', 'Of what the server can', 'Sent in vain', 'Median time served']];
for (const name of NAMES) rows.push(await measure(name));
table(
  `${SURGE.length} s of ${2 * CAPACITY} calls a second, on a server that can take ${CAPACITY}`,
  rows,
);
