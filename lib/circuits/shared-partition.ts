import { snapshotOf } from '../events/reports.js';
import type { Partition } from './partition.js';
import type { SharedPartition } from './store.js';

export const shared = (partition: Partition): SharedPartition => ({
  name: partition.name,
  key: partition.key,
  settings: () => partition.settings,
  takesPart: () => partition.settings.enforce && !partition.breaker.override,
  incident: () => partition.breaker.phaseAt(performance.now()).incident,
  ownWait: () => partition.breaker.ownWait(performance.now()),
  probesOverlap: () => partition.breaker.probesOverlap,
  failureMs() {
    const { failure, failureMs, breaker } = partition;
    const now = performance.now();
    const { incident } = breaker.phaseAt(now);
    if (!failure || !incident) return 0;
    const failedAt = now - (Date.now() - failure.at);
    if (failedAt + 1 < incident.startedAt) return 0;
    return failureMs;
  },
  snapshot: () => snapshotOf(partition, {}),
  follow(state, reason, wait) {
    const { breaker } = partition;
    const cause = { trigger: 'fleet', reason } as const;
    if (state === 'open') breaker.open(cause, performance.now(), wait);
    else breaker[state === 'closed' ? 'close' : 'halfOpen'](cause, performance.now());
  },
});
