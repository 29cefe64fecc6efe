import { NestFactory } from '@nestjs/core';
import { beforeAll, describe, onTestFinished } from 'vitest';
import {
  buildRelease,
  hasRelease,
  LAST_RELEASE,
  loadRelease,
  RELEASES,
} from '../../scripts/release.js';
import { captureLogs } from './app.js';
import { HEARTBEAT } from './fleet.js';
import { withLock } from './lock.js';
import { describeWith } from './programs.js';

/** A suite that needs a release. A shallow clone or a tarball lacks its commit. */
export function describeRelease(topic, suite: (version: string) => void, version = LAST_RELEASE) {
  const title = `${topic} ${version}`;
  if (hasRelease(version)) {
    describeWith('redis-server', title, () => {
      // Two files may want a release at once, and a build starts by emptying its folder.
      beforeAll(() => withLock(`release-${version}`, () => buildRelease(version)), 300_000);
      suite(version);
    });
  } else {
    const commit = RELEASES[version];
    process.stderr.write(`Skipped: the git history lacks ${commit}, so "${title}" cannot run.\n`);
    describe.skip(title, () => suite(version));
  }
}

export function describeEachRelease(topic, suite: (version: string) => void) {
  for (const version of Object.keys(RELEASES)) describeRelease(topic, suite, version);
}

/** Like `instanceOn`, but an app on an earlier release. */
export async function releasedInstanceOn(
  client,
  { version = LAST_RELEASE, store = {}, ...dep }: any = {},
) {
  const { CircuitBreakerModule, CircuitBreakerRegistry } = await loadRelease('index.js', version);
  const { RedisCircuitStore } = await loadRelease('redis/index.js', version);
  const module = CircuitBreakerModule.forRoot({
    store: new RedisCircuitStore({ client, prefix: 'shop', syncInterval: HEARTBEAT, ...store }),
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
