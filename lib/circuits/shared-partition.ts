import type { CircuitState, Incident } from '../breaker/state.js';
import { snapshotOf } from '../events/reports.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import type { Settings } from '../settings/definitions.js';
import type { Partition } from './partition.js';

/** What a store sees of a circuit, or of one of its keys. */
export class SharedPartition {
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

  /** A dry run, or one that is forced, neither votes nor follows. */
  takesPart(): boolean {
    return this.partition.settings.enforce && !this.partition.breaker.override;
  }

  /** The present outage, or nothing while closed. */
  incident(): Readonly<Incident> | undefined {
    return this.partition.breaker.phaseAt(performance.now()).incident;
  }

  /** The wait between probes that an outage like the present one calls for, with no fleet. */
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

  /** Moves it to a state, for the fleet. An opening is `unconfirmed` if none of its calls failed. */
  follow(state: CircuitState, reason: string, wait?: number, unconfirmed?: boolean): void {
    const { breaker } = this.partition;
    const cause = { trigger: 'fleet', reason } as const;
    if (state === 'open') breaker.open(cause, performance.now(), wait, unconfirmed);
    else breaker[state === 'closed' ? 'close' : 'halfOpen'](cause, performance.now());
  }
}
