import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { describeWith } from './programs.js';
import { freePort } from './upstream.js';

// Debian keeps the server there.
process.env.PATH += `${delimiter}/usr/sbin`;

export const describeWithMariadb = (title, suite) => describeWith('mariadbd', title, suite);

/** A real MariaDB on a free loopback port, with no databases. Call `remove` when done with it. */
export async function mariadbServer() {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
  const child = spawn('mariadbd', [
    '--no-defaults',
    '--skip-grant-tables',
    '--innodb-log-file-size=8M',
    '--innodb-buffer-pool-size=16M',
    '--innodb-flush-log-at-trx-commit=0',
    `--user=${userInfo().username}`,
    `--datadir=${folder}`,
    `--socket=${folder}/socket`,
    '--bind-address=127.0.0.1',
    `--port=${port}`,
  ]);
  await new Promise((resolve, reject) => {
    let output = '';
    child.stderr.on('data', (text) => {
      output += text;
      if (output.includes('ready for connections')) resolve(undefined);
    });
    child.on('exit', () => reject(new Error(`mariadbd ended:\n${output}`)));
  });
  async function remove() {
    if (child.kill('SIGKILL')) await once(child, 'exit');
    rmSync(folder, { recursive: true, force: true });
  }
  return { port, remove };
}
