import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { onTestFinished } from 'vitest';
import { freePort } from './upstream.js';

export function quiet(client) {
  client.on('error', () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

export const clientOf = (port, options = {}, Client: any = Redis): Redis =>
  quiet(new Client({ host: '127.0.0.1', port, retryStrategy: () => 30, ...options }));

/** A real redis-server on a free loopback port, which ends with the test. */
export async function redisServer(config: string[] = [], flags: string[] = []) {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
  const file = join(folder, 'redis.conf');
  writeFileSync(file, [`port ${port}`, 'bind 127.0.0.1', `dir ${folder}`, ...config].join('\n'));
  let child;

  async function start() {
    child = spawn('redis-server', [file, ...(flags.length ? flags : ['--save', ''])]);
    await new Promise((resolve, reject) => {
      let output = '';
      child.stdout.on('data', (text) => {
        output += text;
        if (/Ready to accept|Sentinel ID/.test(output)) resolve(undefined);
      });
      child.on('exit', () => reject(new Error(`redis-server ended:\n${output}`)));
    });
  }
  async function stop() {
    if (child.kill('SIGKILL')) await once(child, 'exit');
  }
  onTestFinished(async () => {
    await stop();
    rmSync(folder, { recursive: true, force: true });
  });
  await start();
  const pause = () => child.kill('SIGSTOP');
  const resume = () => child.kill('SIGCONT');
  return { port, admin: clientOf(port), start, stop, pause, resume };
}

/** A link to Redis that can be cut or slowed, for one instance. Its port may change, as a name's address does. */
export async function link(target: number | (() => number)) {
  const sockets = new Set<Socket>();
  const state = { cut: false, delay: 0 };
  const server = createServer((near) => {
    if (state.cut) return near.destroy();
    const far = connect(typeof target === 'function' ? target() : target, '127.0.0.1');
    near.pipe(far);
    far.on('data', (data) => setTimeout(() => near.write(data), state.delay));
    for (const socket of [near, far]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => (near.destroy(), far.destroy()));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    state.cut = true;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => (cut(), void server.close()));
  const slow = (delay) => (state.delay = delay);
  return { port: (server.address() as any).port, cut, slow, mend: () => (state.cut = false) };
}
