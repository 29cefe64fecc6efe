import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { NestFactory } from '@nestjs/core';
import { describe, onTestFinished } from 'vitest';
import { captureLogs } from './app.js';
import { HEARTBEAT } from './fleet.js';
import { describeWith } from './programs.js';

/** Release 0.1. */
const COMMIT = 'dee644f';
const project = fileURLToPath(new URL('../..', import.meta.url));
const folder = join(project, 'build', `release-${COMMIT}`);

/** A suite that needs the release's commit, which a shallow clone or a tarball lacks. */
export function describeWithRelease(title, suite: () => void) {
  const found = spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: project });
  if (found.status === 0) return describeWith('redis-server', title, suite);
  process.stderr.write(`Skipped: the git history lacks ${COMMIT}, so "${title}" cannot run.\n`);
  return describe.skip(title, suite);
}

/** Builds the release with its own script, once. */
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

const load = (path) => import(pathToFileURL(join(folder, 'dist/esm', path)).href);

/** Like `instanceOn`, but an app on the release. */
export async function releasedInstanceOn(client, { store = {}, ...dep }: any = {}) {
  const { CircuitBreakerModule, CircuitBreakerRegistry } = await load('index.js');
  const { RedisCircuitStore } = await load('redis/index.js');
  const patient = { prefix: 'shop', leaseWait: '1s', syncInterval: HEARTBEAT, ...store };
  const module = CircuitBreakerModule.forRoot({
    store: new RedisCircuitStore({ client, ...patient }),
    defaults: { failureThreshold: 1, openDuration: '1m', timeout: false, ...dep },
    circuits: { dep: {} },
  });
  const { lines: logs, logger } = captureLogs();
  const app = await NestFactory.createApplicationContext(module, { logger });
  onTestFinished(() => app.close());
  const registry = app.get(CircuitBreakerRegistry);
  const events: any[] = [];
  registry.events$.subscribe((event) => events.push(event));
  return { app, registry, logs, events, client, circuit: registry.get('dep') };
}
