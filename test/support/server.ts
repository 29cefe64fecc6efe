import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './upstream.js';

// Debian keeps these servers there.
process.env.PATH += ':/usr/sbin';

/** Runs a real server on a free loopback port. Call `remove` when done with it. */
export async function startServer(program, flagsFor, ready: RegExp) {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
  const child = spawn(program, flagsFor(port, folder));
  async function remove() {
    if (child.kill('SIGKILL')) await once(child, 'exit');
    rmSync(folder, { recursive: true, force: true });
  }
  await new Promise((resolve, reject) => {
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => ready.test((output += text)) && resolve(undefined));
    }
    child.on('exit', () => reject(new Error(`${program} ended:\n${output}`)));
  });
  return { port, remove };
}
