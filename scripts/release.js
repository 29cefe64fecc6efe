// Builds earlier releases from the git history, for the tests and benchmarks that run beside them.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

export const RELEASES = { 0.1: 'dee644f', 0.2: '74cec80', 0.3: '211fb32' };
export const LAST_RELEASE = '0.3';
const project = fileURLToPath(new URL('..', import.meta.url));
const folderOf = (version) => join(project, 'build', `release-${RELEASES[version]}`);

/** A shallow clone or a tarball lacks the commit. */
export const hasRelease = (version = LAST_RELEASE) =>
  spawnSync('git', ['cat-file', '-e', `${RELEASES[version]}^{commit}`], { cwd: project }).status ===
  0;

/** Builds it with its own script, once. */
export function buildRelease(version = LAST_RELEASE) {
  const folder = folderOf(version);
  if (existsSync(join(folder, 'dist/esm/package.json'))) return;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const archive = join(folder, 'source.tar');
  execFileSync('git', ['archive', '--output', archive, RELEASES[version]], { cwd: project });
  execFileSync('tar', ['-xf', archive], { cwd: folder });
  symlinkSync(join(project, 'node_modules'), join(folder, 'node_modules'), 'junction');
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
}

export const loadRelease = (path, version = LAST_RELEASE) =>
  import(pathToFileURL(join(folderOf(version), 'dist/esm', path)).href);
