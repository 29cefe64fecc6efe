import type { Cause, Override } from '../breaker/state.js';
import type { Cell } from './cell.js';
import { placeOf } from './option-layers.js';
import type { Order } from './store.js';

const MEANING: Record<Order['action'], { override?: Override; reason: string }> = {
  trip: { reason: 'tripped by hand' },
  'force-open': { override: 'open', reason: 'forced open' },
  'force-closed': { override: 'closed', reason: 'forced closed' },
  reset: { reason: 'reset' },
};

const causeOf = ({ action, reason, instance }: Order): Cause => ({
  trigger: instance === undefined ? 'manual' : 'fleet',
  reason: reason || MEANING[action].reason,
});

/** The manual actions in force on a circuit and its keys. They outlive a key's eviction. */
export class ManualControl {
  /** By key, where `undefined` stands for the whole circuit. */
  private readonly overrides = new Map<string | undefined, Order>();
  private trip?: { readonly order: Order; readonly until: number };

  assertRoom(cell: Cell, order: Order): void {
    const { key, name, settings } = cell;
    const grows = key !== undefined && MEANING[order.action].override && !this.overrides.has(key);
    const forcedKeys = this.overrides.size - Number(this.overrides.has(undefined));
    if (grows && forcedKeys >= settings.maxKeys) {
      throw new RangeError(
        `${placeOf(name)}: ${forcedKeys} keys are forced, which is its maxKeys. Reset one first.`,
      );
    }
  }

  /** Applies an order to `target`, and to `covered`: the keys, if it is for the whole circuit. */
  apply(order: Order, target: Cell, covered: Iterable<Cell>): void {
    const now = performance.now();
    if (order.action === 'trip') {
      target.breaker.open(causeOf(order), now, order.wait);
      const wait = target.retryAfterMs() ?? 0;
      if (target.key === undefined) this.trip = { order, until: now + wait };
      for (const cell of covered) cell.breaker.open(causeOf(order), now, wait);
      return;
    }
    if (MEANING[order.action].override) this.overrides.set(target.key, order);
    else this.overrides.delete(target.key);
    if (target.key === undefined) this.trip = undefined;
    for (const cell of [target, ...covered]) this.force(cell, order, now);
  }

  /** Brings a new key into line with the orders that came before it. */
  adopt(cell: Cell): void {
    if (this.overrides.size === 0 && !this.trip) return;
    const now = performance.now();
    const standing = this.standing(cell);
    if (standing) this.force(cell, standing, now);
    else if (this.trip && now < this.trip.until) {
      cell.breaker.open(causeOf(this.trip.order), now, this.trip.until - now);
    }
  }

  /** The whole circuit's override comes before a key's own. */
  private standing(cell: Cell): Order | undefined {
    return this.overrides.get(undefined) ?? this.overrides.get(cell.key);
  }

  private force(cell: Cell, latest: Order, now: number): void {
    const order = this.standing(cell) ?? latest;
    const { trigger } = causeOf(latest);
    cell.breaker.force(MEANING[order.action].override, { ...causeOf(order), trigger }, now);
  }
}
