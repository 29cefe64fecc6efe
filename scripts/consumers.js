// Installs the packed library into the apps of test/consumers, outside the checkout.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const CONSUMERS = ['nest-11', 'nest-12'];

const scratch = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export const npm = (cwd, ...args) =>
  execFileSync('npm', ['--loglevel', 'error', ...args], { cwd, stdio: 'inherit' });

export function pack() {
  npm('.', 'pack', '--pack-destination', scratch);
  return join(
    scratch,
    readdirSync(scratch).find((file) => file.endsWith('.tgz')),
  );
}

export function installConsumer(name, source) {
  const folder = join(scratch, name);
  cpSync(`test/consumers/${name}`, folder, { recursive: true });
  cpSync('test/consumers/main-job.ts', join(folder, 'main-job.ts'));
  npm(folder, 'install', '--no-audit', '--no-fund');
  npm(folder, 'install', '--no-audit', '--no-fund', source);
  return folder;
}
