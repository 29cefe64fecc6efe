import type { CircuitState, Incident } from '../breaker/state.js';
import { snapshotOf } from '../events/reports.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import type { Settings } from '../settings/definitions.js';
import type { Partition } from './partition.js';
import type { SharedPartition } from './store.js';

/** A class, since a store keeps one for every key. */
class PartitionView implements SharedPartition {
  constructor(private readonly partition: Partition) {}

  get name(): string {
    return this.partition.name;
  }

  get key(): string | undefined {
    return this.partition.key;
  }

  settings(): Settings {
    return this.partition.settings;
  }

  takesPart(): boolean {
    return this.partition.settings.enforce && !this.partition.breaker.override;
  }

  incident(): Incident | undefined {
    return this.partition.breaker.phaseAt(performance.now()).incident;
  }

  usualWait(): number {
    return this.partition.breaker.usualWait(performance.now());
  }

  probesOverlap(): boolean {
    return this.partition.breaker.probesOverlap;
  }

  retryAfterMs(): number | undefined {
    return this.partition.retryAfterMs();
  }

  inFlight(): number {
    return this.partition.inFlight;
  }

  snapshot(): CircuitSnapshot {
    return snapshotOf(this.partition, {});
  }

  follow(state: CircuitState, reason: string, wait?: number, unconfirmed?: boolean): void {
    const { breaker } = this.partition;
    const cause = { trigger: 'fleet', reason } as const;
    if (state === 'open') breaker.open(cause, performance.now(), wait, unconfirmed);
    else breaker[state === 'closed' ? 'close' : 'halfOpen'](cause, performance.now());
  }
}

export const shared = (partition: Partition): SharedPartition => new PartitionView(partition);
