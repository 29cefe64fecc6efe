import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { describeWith } from './programs.js';
import { freePort } from './upstream.js';

// Debian keeps the server's programs off PATH.
const DEBIAN = '/usr/lib/postgresql';
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN) : [];
process.env.PATH += versions.map((version) => delimiter + join(DEBIAN, version, 'bin')).join('');

export const describeWithPostgres = (title, suite) => describeWith('initdb', title, suite);

/** PostgreSQL refuses to run as root. */
function owner(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** A real PostgreSQL on a free loopback port. Call `remove` when done with it. */
export async function postgresServer() {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
  const options = { ...owner(), cwd: folder };
  if (options.uid) chownSync(folder, options.uid, options.gid!);
  execFileSync('initdb', ['-D', '.', '-U', 'test', '-A', 'trust', '--no-sync'], options);
  let child;

  async function start() {
    const flags = ['-D', folder, '-p', `${port}`, '-h', '127.0.0.1', '-k', '', '-F'];
    child = spawn('postgres', [...flags, '-c', 'lc_messages=C'], options);
    await new Promise((resolve, reject) => {
      let output = '';
      child.stderr.on('data', (text) => {
        output += text;
        if (output.includes('ready to accept connections')) resolve(undefined);
      });
      child.on('exit', () => reject(new Error(`postgres ended:\n${output}`)));
    });
  }
  async function stop() {
    if (child.kill('SIGINT')) await once(child, 'exit');
  }
  async function remove() {
    await stop();
    rmSync(folder, { recursive: true, force: true });
  }
  await start();
  return { port, url: `postgres://test@127.0.0.1:${port}/postgres`, start, stop, remove };
}
