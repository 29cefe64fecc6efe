import type { Call, Permit } from '../../pipeline/contracts.js';
import { LiveDemand } from '../../pipeline/queue/kept-room.js';
import { amountIn, type WindowSettings } from './options.js';
import { MAX_MARGIN, SlidingLog } from './sliding-log.js';

/** The share of a window that a long backlog spreads out. Live calls beyond it are refused at first. */
const SPREAD_SHARE = 0.25;

/** Spreading ends a job up to one window later, which would matter to one shorter than this. */
const LONG_BACKLOG_IN_WINDOWS = 10;

/** The waiting call that was last refused for lack of room. */
interface Blocked {
  readonly call: Call;
  readonly amount: number;
  readonly since: number;
}

/**
 * One window of a quota, as this instance has spent it.
 *
 * Live calls may use all of it, and background calls leave them the room that is kept. That could
 * starve a waiter with a large cost, so once it has been blocked for a whole window, smaller calls
 * leave room for it instead.
 */
export class Window {
  readonly log: SlidingLog;
  private readonly demand: LiveDemand;
  /** What the latest live call asked for. */
  private latest = 0;
  private blocked?: Blocked = undefined;
  private lastSentAt = -Infinity;

  constructor(public settings: WindowSettings) {
    this.log = new SlidingLog(settings.per);
    this.demand = new LiveDemand(settings.per);
  }

  configure(settings: WindowSettings): this {
    this.settings = settings;
    this.log.per = this.demand.spanMs = settings.per;
    return this;
  }

  isEmpty(now: number): boolean {
    return now >= this.lastSentAt + this.settings.per;
  }

  used(now: number): number {
    return this.log.recent(now).reduce((sum, { amount }) => sum + amount, 0);
  }

  noteLiveCall(cost: number, now: number): void {
    this.latest = amountIn(this.settings, cost);
    this.demand.add(this.latest, now);
  }

  /** The time until the call fits, which is 0 if it does now. */
  timeUntilRoom(call: Call, now: number, limit = this.settings.limit): number {
    const amount = amountIn(this.settings, call.cost);
    if (call.background) return this.timeForWaiter(call, amount, limit, now);
    const starved = this.starved(now)?.amount ?? 0;
    const most = limit - amount - (starved > amount ? starved : 0);
    const ms = this.log.timeUntil('amount', most, false, now);
    return most < 0 ? Math.max(1, ms) : ms;
  }

  /** The same for one of several instances, which since `apartSince` cannot see each other's use. */
  timeUntilShare(call: Call, now: number, instances: number, apartSince: number): number {
    const { limit, per } = this.settings;
    const share = limit / instances;
    const amount = amountIn(this.settings, call.cost);
    if (amount <= share) return this.timeUntilRoom(call, now, share);
    // The share accrues over several spans, of which the first is there from the start.
    const accruesFrom = Math.max(this.lastSentAt, apartSince - per);
    return Math.max(0, accruesFrom + (per * amount) / share - now);
  }

  /** The time until less room may be kept for live calls. */
  untilReview(now: number): number {
    return this.reserve(this.settings.limit, now) > 0 ? this.demand.untilReview(now) : Infinity;
  }

  /**
   * The time for which a call of a long backlog stays back although it fits. A window that was
   * filled in one burst would lock out live calls until it is over. So the backlog takes most of it
   * at once, and the rest evenly over its span. Room then comes back as evenly as it was taken.
   */
  spreadDelay(cost: number, now: number): number {
    const { log, settings } = this;
    const part = Math.floor(settings.limit * SPREAD_SHARE);
    const left = settings.limit - log.amount - amountIn(settings, cost);
    if (left >= part) return 0;
    // What must be left shrinks from `part` to nothing, as the time for more room comes nearer.
    const untilMoreRoom = log.timeUntil('amount', log.amount * (1 - 1e-9), false, now);
    return untilMoreRoom - (settings.per * (Math.max(0, left) + 1)) / (part + 1);
  }

  isLongBacklog(calls: number, cost: number): boolean {
    return calls * amountIn(this.settings, cost) >= LONG_BACKLOG_IN_WINDOWS * this.settings.limit;
  }

  spend(call: Call, now: number): Required<Pick<Permit, 'record' | 'refund'>> {
    const { log, lastSentAt } = this;
    const { background } = call;
    const amount = amountIn(this.settings, call.cost);
    const entry = log.add(amount, background, now);
    this.lastSentAt = now;
    if (this.blocked?.call === call) this.blocked = undefined;
    return {
      record: () => log.answered(entry, performance.now()),
      refund: () => {
        log.refund(entry, amount, background);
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
    return demand.kept(limit, now, log.amount - log.byWaiters + this.latest);
  }

  private starved(now: number): Blocked | undefined {
    if (this.blocked?.call.answered) this.blocked = undefined;
    const { blocked } = this;
    return blocked && now > blocked.since + this.settings.per * (1 + MAX_MARGIN)
      ? blocked
      : undefined;
  }
}
