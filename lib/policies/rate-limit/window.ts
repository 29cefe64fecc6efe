import type { Call, Permit } from '../../pipeline/contracts.js';
import { LiveDemand } from './live-demand.js';
import { amountIn, type WindowSettings } from './options.js';
import { MAX_MARGIN, SlidingLog } from './sliding-log.js';

/** Waiters leave at most this share of a window to live calls, so a limit of 1 keeps no room. */
const MAX_RESERVE = 0.9;

/** The waiting call that was last refused for lack of room. */
interface Blocked {
  readonly call: Call;
  readonly amount: number;
  readonly since: number;
}

/**
 * One window of a quota, as this instance has spent it.
 *
 * Calls that cannot wait ("live" calls) may use all of it. Calls that can wait leave them the room
 * that they have recently asked for. That could starve a waiter with a large cost, so once it has
 * been blocked for a whole window, smaller calls leave room for it instead.
 * redis/script/quota.lua applies the same rules to the whole fleet.
 */
export class Window {
  readonly log: SlidingLog;
  private readonly demand = new LiveDemand();
  private blocked?: Blocked = undefined;
  private lastSentAt = -Infinity;

  constructor(public settings: WindowSettings) {
    this.log = new SlidingLog(settings.per);
  }

  configure(settings: WindowSettings): this {
    this.settings = settings;
    this.log.per = settings.per;
    return this;
  }

  isEmpty(now: number): boolean {
    return now >= this.lastSentAt + this.settings.per;
  }

  used(now: number): number {
    return this.log.recent(now).reduce((sum, { amount }) => sum + amount, 0);
  }

  noteLiveCall(cost: number, now: number): void {
    this.demand.add(amountIn(this.settings, cost), this.settings.per, now);
  }

  /** The time until the call fits, which is 0 if it does now. */
  timeUntilRoom(call: Call, cost: number, now: number, limit = this.settings.limit): number {
    const amount = amountIn(this.settings, cost);
    if (call.canWait) return this.timeForWaiter(call, amount, limit, now);
    const starved = this.starved(now)?.amount ?? 0;
    const most = limit - amount - (starved > amount ? starved : 0);
    const ms = this.log.timeUntil('amount', most, false, now);
    return most < 0 ? Math.max(1, ms) : ms;
  }

  /** The same for one of several instances, which since `apartSince` cannot see each other's use. */
  timeUntilShare(
    call: Call,
    cost: number,
    now: number,
    instances: number,
    apartSince: number,
  ): number {
    const { limit, per } = this.settings;
    const share = limit / instances;
    const amount = amountIn(this.settings, cost);
    if (amount <= share) return this.timeUntilRoom(call, cost, now, share);
    // The share accrues over several spans, of which the first is there from the start.
    const accruesFrom = Math.max(this.lastSentAt, apartSince - per);
    return Math.max(0, accruesFrom + (per * amount) / share - now);
  }

  spend(call: Call, cost: number, now: number): Required<Pick<Permit, 'record' | 'refund'>> {
    const { log, lastSentAt } = this;
    const { canWait } = call;
    const amount = amountIn(this.settings, cost);
    const entry = log.add(amount, canWait, now);
    this.lastSentAt = now;
    if (this.blocked?.call === call) this.blocked = undefined;
    return {
      record: () => log.answered(entry, performance.now()),
      refund: () => {
        log.refund(entry, amount, canWait);
        if (this.lastSentAt === now) this.lastSentAt = lastSentAt;
      },
    };
  }

  private timeForWaiter(call: Call, amount: number, limit: number, now: number): number {
    const { log } = this;
    const room = limit - amount;
    const reserve = this.starved(now)?.call === call ? 0 : Math.min(room, this.reserve(limit, now));
    const ms = Math.max(
      log.timeUntil('amount', room, true, now),
      log.timeUntil('byWaiters', room - reserve, true, now),
    );
    if (ms > 0 && this.settings.weighted && this.blocked?.call !== call) {
      this.blocked = { call, amount, since: now };
    }
    return ms;
  }

  /** Room for the live calls that are expected, and always for one more than there are now. */
  private reserve(limit: number, now: number): number {
    const { demand, log } = this;
    const expected = demand.expected(this.settings.per, now);
    if (expected === 0) return 0;
    const oneMore = log.amount - log.byWaiters + demand.latest;
    return Math.min(Math.max(expected, oneMore), Math.floor(limit * MAX_RESERVE));
  }

  private starved(now: number): Blocked | undefined {
    if (this.blocked?.call.answered) this.blocked = undefined;
    const { blocked } = this;
    return blocked && now > blocked.since + this.settings.per * (1 + MAX_MARGIN)
      ? blocked
      : undefined;
  }
}
