// Builds release 0.1 from the git history, for the tests and benchmarks that run beside it.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

export const COMMIT = 'dee644f';
const project = fileURLToPath(new URL('..', import.meta.url));
const folder = join(project, 'build', `release-${COMMIT}`);

/** A shallow clone or a tarball lacks the commit. */
export const hasRelease = () =>
  spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: project }).status === 0;

/** Builds it with its own script, once. */
export function buildRelease() {
  if (existsSync(join(folder, 'dist/esm/package.json'))) return;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const archive = join(folder, 'source.tar');
  execFileSync('git', ['archive', '--output', archive, COMMIT], { cwd: project });
  execFileSync('tar', ['-xf', archive], { cwd: folder });
  symlinkSync(join(project, 'node_modules'), join(folder, 'node_modules'), 'junction');
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
}

export const loadRelease = (path) => import(pathToFileURL(join(folder, 'dist/esm', path)).href);
