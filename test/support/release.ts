import { NestFactory } from '@nestjs/core';
import { describe, onTestFinished } from 'vitest';
import { buildRelease, COMMIT, hasRelease, loadRelease } from '../../scripts/release.js';
import { captureLogs } from './app.js';
import { HEARTBEAT } from './fleet.js';
import { describeWith } from './programs.js';

export { buildRelease };

/** A suite that needs the release's commit, which a shallow clone or a tarball lacks. */
export function describeWithRelease(title, suite: () => void) {
  if (hasRelease()) return describeWith('redis-server', title, suite);
  process.stderr.write(`Skipped: the git history lacks ${COMMIT}, so "${title}" cannot run.\n`);
  return describe.skip(title, suite);
}

/** Like `instanceOn`, but an app on the release. */
export async function releasedInstanceOn(client, { store = {}, ...dep }: any = {}) {
  const { CircuitBreakerModule, CircuitBreakerRegistry } = await loadRelease('index.js');
  const { RedisCircuitStore } = await loadRelease('redis/index.js');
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
