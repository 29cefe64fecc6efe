import type { Cause, Override } from '../breaker/state.js';
import type { Partition } from './partition.js';
import { placeOf } from '../options/values.js';

export const MANUAL_ACTIONS = ['trip', 'force-open', 'force-closed', 'reset'] as const;

/** A manual action. One from the fleet names its `instance`. */
export interface ManualAction {
  readonly action: (typeof MANUAL_ACTIONS)[number];
  readonly reason?: string;
  readonly instance?: string;
  /** Who took it, where the app says. */
  readonly actor?: string;
  /** When it was taken, by this instance's wall clock, if that is not now. */
  readonly at?: number;
  /** For a trip, where its length is already set. */
  readonly wait?: number;
}

const MEANING: Record<ManualAction['action'], { override?: Override; reason: string }> = {
  trip: { reason: 'tripped by hand' },
  'force-open': { override: 'open', reason: 'forced open' },
  'force-closed': { override: 'closed', reason: 'forced closed' },
  reset: { reason: 'reset' },
};

const causeOf = ({ action, reason, instance }: ManualAction): Cause => ({
  trigger: instance === undefined ? 'manual' : 'fleet',
  reason: reason || MEANING[action].reason,
  byOperator: true,
});

/** An override in force, on the whole circuit or on one key. */
interface StandingOverride extends ManualAction {
  readonly key: string | undefined;
  readonly override: Override;
  readonly at: number;
}

/** A trip of the whole circuit, which also holds for keys that are made while it lasts. */
interface Trip {
  readonly manual: ManualAction;
  readonly root: Partition;
  readonly until: number;
}

/** The manual actions in force on a circuit and its keys. They outlive a key's eviction. */
export class ManualControl {
  /** By key, where `undefined` stands for the whole circuit. */
  readonly overrides = new Map<string | undefined, StandingOverride>();
  /** When the whole circuit was last freed from `forceClosed`, which had held its keys closed too. */
  heldClosedUntil = -Infinity;
  private trip?: Trip = undefined;

  get forcedKeys(): number {
    return this.overrides.size - Number(this.overrides.has(undefined));
  }

  holdsKeysOpen(): boolean {
    if (this.restOfTrip(performance.now()) > 0) return true;
    return this.overrides.get(undefined)?.override === 'open';
  }

  assertRoom(partition: Partition, manual: ManualAction): void {
    const { key, name, settings } = partition;
    const grows = key !== undefined && MEANING[manual.action].override && !this.overrides.has(key);
    const { forcedKeys } = this;
    if (grows && forcedKeys >= settings.maxKeys) {
      throw new RangeError(
        `${placeOf(name)}: ${forcedKeys} keys are forced, which is its maxKeys. Reset one first.`,
      );
    }
  }

  /** Applies an action to `target`, and to `covered`: the keys, if it is for the whole circuit. */
  apply(manual: ManualAction, target: Partition, covered: Iterable<Partition>): void {
    const now = performance.now();
    if (manual.action === 'trip') {
      target.breaker.open(causeOf(manual), now, manual.wait);
      const wait = target.retryAfterMs() ?? 0;
      if (target.key === undefined) this.trip = { manual, root: target, until: now + wait };
      for (const { breaker } of covered) {
        if (!breaker.override) breaker.open(causeOf(manual), now, wait);
      }
      return;
    }
    const { key } = target;
    const { override } = MEANING[manual.action];
    const at = manual.at ?? Date.now();
    if (key === undefined && this.overrides.get(key)?.override === 'closed') {
      this.heldClosedUntil = at;
    }
    if (override) this.overrides.set(key, { ...manual, key, override, at });
    else this.overrides.delete(key);
    if (key === undefined) this.trip = undefined;
    for (const partition of [target, ...covered]) this.force(partition, manual, now);
  }

  endWait(waiting: readonly Partition[], reason: string | undefined): void {
    const cause: Cause = {
      trigger: 'manual',
      reason: reason || 'the wait was ended by hand',
      byOperator: true,
    };
    for (const partition of waiting) {
      if (partition.key === undefined) this.trip = undefined;
      partition.breaker.halfOpen(cause, performance.now());
    }
  }

  /** Brings a new key into line with the actions that came before it. */
  adopt(partition: Partition): void {
    if (this.overrides.size === 0 && !this.trip) return;
    const now = performance.now();
    const standing = this.standing(partition);
    const wait = this.restOfTrip(now);
    if (standing) this.force(partition, standing, now);
    else if (wait > 0) partition.breaker.open(causeOf(this.trip!.manual), now, wait);
  }

  /** The whole circuit's override comes before a key's own. */
  standing(partition: Partition): StandingOverride | undefined {
    return this.overrides.get(undefined) ?? this.overrides.get(partition.key);
  }

  /** It ends with the circuit's own wait at the latest, which allows for a clock that steps back. */
  private restOfTrip(now: number): number {
    if (!this.trip) return 0;
    // As of long ago, since looking at the present would move the state on.
    const phase = this.trip.root.breaker.phaseAt(-Infinity);
    return phase.state === 'open' ? Math.min(this.trip.until, phase.until) - now : 0;
  }

  private force(partition: Partition, latest: ManualAction, now: number): void {
    const manual = this.standing(partition) ?? latest;
    const { trigger } = causeOf(latest);
    partition.breaker.force(MEANING[manual.action].override, { ...causeOf(manual), trigger }, now);
  }
}
