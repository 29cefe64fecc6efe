// Gives the test file that imports it a Redis of its own.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const connection = { host: '127.0.0.1', port: 0 };
let redis: ChildProcess;

beforeAll(async () => {
  const probe = createServer().listen(0, connection.host);
  await once(probe, 'listening');
  connection.port = (probe.address() as AddressInfo).port;
  await once(probe.close(), 'close');
  const flags = ['--bind', connection.host, '--port', String(connection.port), '--save', ''];
  redis = spawn('redis-server', flags);
  await new Promise<void>((resolve, reject) => {
    redis.on('error', reject);
    redis.stdout!.on('data', (text) => /Ready to accept/.test(text) && resolve());
  });
}, 30_000);

afterAll(() => void redis.kill());

export async function until(holds: () => boolean | Promise<boolean>) {
  while (!(await holds())) await sleep(20);
}
