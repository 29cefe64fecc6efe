// Installs the library into the apps of test/consumers, outside the checkout.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const CONSUMERS = ['nest-11', 'nest-12'];

const scratch = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export const npm = (cwd, args, env = process.env) =>
  execFileSync('npm', ['--loglevel', 'error', ...args], { cwd, env, stdio: 'inherit' });

/** Of a git URL, npm makes the tarball just as it does when it installs one. */
export function pack(source = '.') {
  const folder = mkdtempSync(join(scratch, 'tarball-'));
  npm('.', ['pack', source, '--pack-destination', folder]);
  return join(folder, readdirSync(folder)[0]);
}

/** An app's lockfile pins what it has, and its `overrides` pin what the library brings along. */
export function installConsumer(name, source) {
  const folder = mkdtempSync(join(scratch, `${name}-`));
  cpSync(`test/consumers/${name}`, folder, { recursive: true });
  if (CONSUMERS.includes(name)) {
    for (const file of ['main-job.ts', 'setup-job.ts']) {
      cpSync(`test/consumers/${file}`, join(folder, file));
    }
  }
  npm(folder, ['install', '--no-audit', '--no-fund', source]);
  return folder;
}
