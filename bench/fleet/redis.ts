import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { Redis } from 'ioredis';
import { sum } from '../report.js';

export const connect = (port: number): Redis => new Redis(port, '127.0.0.1').on('error', () => {});

export interface Counters {
  /** Those inside scripts too. */
  commands: number;
  scripts: number;
  bytes: number;
  /** In scripts. */
  cpuMs: number;
  /** All of the process's, with its networking. */
  processCpuMs: number;
}

/** A redis-server from PATH on a free loopback port, which ends with this process. */
export async function startRedis(): Promise<{
  port: number;
  pid: number;
  counters(): Promise<Counters>;
}> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  const flags = ['--port', `${port}`, '--bind', '127.0.0.1', '--save', ''];
  const server = spawn('redis-server', flags, { stdio: 'ignore' });
  process.on('exit', () => server.kill('SIGKILL'));
  const admin = connect(port);
  await admin.ping();

  async function counters(): Promise<Counters> {
    const info = await admin.info('commandstats', 'stats', 'cpu');
    const total = (pattern: RegExp): number =>
      sum([...info.matchAll(pattern)].map(([, n]) => Number(n)));
    return {
      commands: total(/cmdstat_(?!info)\S+?:calls=(\d+)/g),
      scripts: total(/cmdstat_eval\w*:calls=(\d+)/g),
      bytes: total(/total_net_(?:in|out)put_bytes:(\d+)/g),
      cpuMs: total(/cmdstat_eval\w*:calls=\d+,usec=(\d+)/g) / 1000,
      processCpuMs: total(/used_cpu_(?:sys|user):([\d.]+)/g) * 1000,
    };
  }
  return { port, pid: server.pid!, counters };
}
