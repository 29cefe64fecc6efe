// What the module, and a method with no options, add to an empty route. It takes the server's own
// processor time, which the client and the rest of the machine disturb less than they do the clock.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import autocannon from 'autocannon';
import { mean, median, table } from '../../build/bench/report.js';
import { inRounds } from '../../build/bench/rounds.js';
import { CONSUMERS, installConsumer, pack } from '../../scripts/consumers.js';

// The second app without the module shows how much of a difference is noise.
const SETTINGS = {
  'No module': '',
  'No module, again': '',
  "interceptor: 'filter'": 'filter',
  'interceptor: true': 'true',
  'A protected method': 'method',
};
const NAMES = Object.keys(SETTINGS);
const STARTS = Number(process.env.STARTS ?? 3);
const WARM_UP = 10_000;
const BURST = 1000;

async function start(script, platform, name) {
  const child = fork(script, [platform, SETTINGS[name]]);
  const [url] = await once(child, 'message');
  await send(url, WARM_UP);
  return { child, url };
}

async function send(url, amount) {
  const result = await autocannon({ url, amount, sampleInt: 20 });
  if (result['2xx'] !== amount) throw new Error(`${result['2xx']} of ${amount} requests succeeded`);
}

async function microseconds(child) {
  child.send('usage');
  const [{ user, system }] = await once(child, 'message');
  return user + system;
}

async function burst({ child, url }) {
  const before = await microseconds(child);
  await send(url, BURST);
  return ((await microseconds(child)) - before) / BURST;
}

/** One set of processes, taking turns: the first one's time, and each one's ratio to it. */
async function compare(script, platform) {
  const servers = {};
  for (const name of NAMES) servers[name] = await start(script, platform, name);
  const [base, ...others] = (await inRounds(NAMES, 15, (name) => burst(servers[name]))).values();
  for (const { child } of Object.values(servers)) child.disconnect();
  return [median(base), ...others.map((times) => median(times.map((time, i) => time / base[i])))];
}

const percent = (ratio) => `${ratio < 1 ? '' : '+'}${((ratio - 1) * 100).toFixed(1)}%`;

const tarball = pack();
const rows = [['', ...NAMES]];
for (const consumer of CONSUMERS) {
  const script = join(installConsumer(consumer, tarball), 'server.mjs');
  copyFileSync(new URL('server.mjs', import.meta.url), script);
  for (const platform of ['Express', 'Fastify']) {
    const runs = [];
    while (runs.length < STARTS) runs.push(await compare(script, platform));
    const [base, ...ratios] = NAMES.map((_, i) => mean(runs.map((run) => run[i])));
    rows.push([`${consumer}, ${platform}`, `${base.toFixed(0)} µs`, ...ratios.map(percent)]);
    console.error(rows.at(-1).join('  '));
  }
}
table('Processor time for a request', rows);
