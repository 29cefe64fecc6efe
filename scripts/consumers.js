// Installs the library into the apps of test/consumers, outside the checkout. An app's
// `devDependencies` are the library's optional peers, and what goes with them.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf, TESTING_GUIDE } from './doc-code.js';

export const CONSUMERS = ['nest-10', 'nest-11', 'nest-12'];
const PNPM = 'pnpm@10.34.11';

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

/** A new folder with the files of these folders of test/consumers. */
export function copyOf(...parts) {
  const folder = mkdtempSync(join(scratch, `${parts[0]}-`));
  for (const part of parts) cpSync(`test/consumers/${part}`, folder, { recursive: true });
  return folder;
}

function editManifest(folder, edit) {
  const file = join(folder, 'package.json');
  const manifest = JSON.parse(readFileSync(file, 'utf8'));
  edit(manifest);
  writeFileSync(file, JSON.stringify(manifest));
}

export function createApp(name, { peers }) {
  // Nest 12 is made of ES modules, and its new apps test with Vitest.
  const usesJest = name !== 'nest-12';
  const folder = copyOf(
    name,
    'common',
    peers ? 'with-peers' : 'without-peers',
    ...(usesJest ? ['jest'] : []),
  );
  if (usesJest) writeFileSync(join(folder, 'guide.test.ts'), codeOf(TESTING_GUIDE));
  if (peers) return folder;
  editManifest(folder, (manifest) => delete manifest.devDependencies);
  // It holds the tests with peers that only this app has.
  rmSync(join(folder, 'with-peers'), { recursive: true, force: true });
  return folder;
}

/** An app's lockfile pins what it has, and its `overrides` pin what the library brings along. */
export function installLocked(folder, source) {
  npm(folder, ['install', '--no-audit', '--no-fund', source]);
  return folder;
}

/** The app as locked, with no optional peer. */
export const installConsumer = (name, source) =>
  installLocked(createApp(name, { peers: false }), source);

/** With pnpm, and the newest release of each package within its major version. */
export function installNewest(folder, source) {
  editManifest(folder, ({ dependencies, devDependencies = {} }) => {
    for (const packages of [dependencies, devDependencies]) {
      for (const name in packages) packages[name] = `^${packages[name]}`;
    }
  });
  rmSync(join(folder, 'package-lock.json'));
  npm(folder, [
    'exec',
    '--yes',
    '--',
    PNPM,
    'add',
    '--ignore-scripts',
    '--reporter',
    'append-only',
    source,
  ]);
  return folder;
}
