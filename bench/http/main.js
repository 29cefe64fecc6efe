// Requests a second on Express, with and without the global interceptor, on each version of Nest.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import autocannon from 'autocannon';
import { median, table, whole } from '../../build/bench/report.js';
import { inRounds } from '../../build/bench/rounds.js';
import { CONSUMERS, installConsumer, pack } from '../../scripts/consumers.js';

async function throughput(folder, interceptor) {
  const script = join(folder, 'server.mjs');
  copyFileSync(new URL('server.mjs', import.meta.url), script);
  const server = fork(script, [interceptor]);
  const [url] = await once(server, 'message');
  await autocannon({ url, duration: 3 });
  const result = await autocannon({ url, duration: 4 });
  server.kill();
  return result['2xx'] / result.duration;
}

const tarball = pack();
const rows = [['', 'Without', 'With', 'Added to a request']];
for (const name of CONSUMERS) {
  const folder = installConsumer(name, tarball);
  const results = await inRounds(['false', 'true'], 5, (setting) => throughput(folder, setting));
  const [off, on] = [...results.values()].map(median);
  rows.push([name, whole(off), whole(on), `${whole(1e6 / on - 1e6 / off)} µs`]);
}
table('Requests a second, by the global interceptor', rows);
