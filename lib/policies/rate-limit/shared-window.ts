import { keptRoom } from '../../pipeline/queue/kept-room.js';
import type { EntryId, Report, WindowReply, WindowRequest } from '../../pipeline/quota-ledger.js';
import { amountIn } from './options.js';
import { SlidingLog } from './sliding-log.js';
import type { Window } from './window.js';

/**
 * The margin for network delay, as a share of the window. It is a little less than that of a local
 * window, since the round trip to Redis holds each call up as well.
 */
const SHARED_MARGIN = 0.09;

/**
 * The first calls after a pause of this many spans have to open connections and warm up, which can
 * take longer than the margin. So they count from their answers, within the bounds below. A later
 * answer could not be reported before the window is over, and says little about the network.
 */
const COLD = { afterSpans: 3, maxShare: 0.75, maxMs: 10_000 };

/** Use that Redis has missed is sent in this many sums. Each counts up to that share too long. */
const SLICES = 50;

/** The most reports that are kept for the next request. Without one, room only comes later. */
const MAX_REPORTS = 10_000;

/**
 * How long the fleet's live demand is trusted, as a share of the window. With less, a backlog would
 * spend round trips on hearing it. With more, it would be slow to leave room for other instances.
 */
const DEMAND_TRUSTED = { share: 0.25, minMs: 20, maxMs: 1000 };

/** A report, with its times by this instance's monotonic clock. */
export interface Note extends Pick<Report, 'refund'> {
  readonly answeredAt?: number;
  readonly countedBy?: number;
}

/** What this instance has last heard of one shared window, and what it has yet to tell Redis. */
export class SharedWindow {
  private heard?: WindowReply & { readonly at: number } = undefined;
  private forecast?: { readonly at: number; readonly steps: NonNullable<WindowReply['forecast']> } =
    undefined;
  private epoch?: string = undefined;
  /** Redis has counted what was sent until then, though its reply came too late. */
  private toldUntil = -Infinity;
  private grantedAt = -Infinity;
  private coldUntil = 0;
  private waitersHeardAt = -Infinity;
  /** What was sent on this instance's share, while Redis was away. */
  private missed?: SlidingLog = undefined;
  private demand: [total: number, latest: number] = [0, 0];
  private notes: [EntryId, Note][] = [];

  constructor(readonly own: Window) {}

  /** Whether others may soon be held up by what this instance knows. */
  get isContended(): boolean {
    const { heard } = this;
    return heard !== undefined && (heard.hasWaiters || heard.used > this.own.settings.limit / 2);
  }

  get margin(): number {
    return this.own.settings.per * SHARED_MARGIN;
  }

  get hasWaiters(): boolean {
    return this.heard?.hasWaiters === true;
  }

  hasMissed(now: number): boolean {
    return this.missed !== undefined && this.missed.recent(now).length > 0;
  }

  used(now: number): number {
    const { heard } = this;
    const byFleet = heard && now < heard.at + heard.usedForMs ? heard.used : 0;
    return Math.max(byFleet, this.own.used(now));
  }

  /** The time for which Redis is known to have no room for a live call of this cost. */
  timeUntilRoom(cost: number, now: number): number {
    if (!this.forecast) return 0;
    const { at, steps } = this.forecast;
    const amount = amountIn(this.own.settings, cost);
    const [inMs] = steps.find(([, room]) => room >= amount) ?? steps.at(-1)!;
    return Math.max(0, at + inMs - now);
  }

  /**
   * The time for which a waiter stays back after Redis has gone. If the fleet was using up the
   * window, this instance's share is not free until what the others sent has left it.
   */
  timeUntilHandOver(awaySince: number, now: number): number {
    const span = this.own.settings.per + this.margin;
    return this.waitersHeardAt > awaySince - 2 * span ? Math.max(0, awaySince + span - now) : 0;
  }

  /** The time from the last reply until less room may be kept for the fleet's live calls. */
  get untilReview(): number {
    return Math.max(DEMAND_TRUSTED.minMs, this.heard?.live?.spanLeftMs ?? Infinity);
  }

  /** Returns how long after their start the answers to the granted calls are worth reporting. */
  noteGrant(now: number): number {
    const { per } = this.own.settings;
    if (now > this.grantedAt + COLD.afterSpans * per) this.coldUntil = now + per / 2;
    this.grantedAt = now;
    const cold = now < this.coldUntil ? Math.min(per * COLD.maxShare, COLD.maxMs) : 0;
    return Math.max(this.margin, cold);
  }

  forget(): void {
    this.forecast = undefined;
  }

  noteLiveCall(cost: number): void {
    const amount = amountIn(this.own.settings, cost);
    this.demand = [this.demand[0] + amount, amount];
  }

  noteMissed(cost: number, now: number): void {
    const { settings } = this.own;
    (this.missed ??= new SlidingLog(settings.per)).add(amountIn(settings, cost), false, now);
    // Live calls of the outage would all count as those of one span.
    this.demand = [0, 0];
  }

  note(ticket: EntryId, note: Note): void {
    if (this.notes.length < MAX_REPORTS) this.notes.push([ticket, note]);
  }

  /** Hands over all that there is to tell. If Redis has lost the window, that is all recent use. */
  request(lost: boolean, now: number): WindowRequest {
    const { own, demand } = this;
    const { limit, per, weighted = false } = own.settings;
    if (lost) [this.epoch, this.toldUntil] = [undefined, -Infinity];
    const unknown = this.epoch === undefined ? own.log : this.missed;
    const ago = (time: number | undefined): number | undefined =>
      time === undefined ? undefined : now - time;
    const reports = this.notes
      .splice(0)
      .map(
        ([ticket, { answeredAt, countedBy, refund }]) =>
          [...ticket, { answered: ago(answeredAt), counted: ago(countedBy), refund }] as const,
      );
    const keepFree = this.keptRoom(now);
    this.demand = [0, 0];
    const epoch = own.isEmpty(now) ? undefined : this.epoch;
    return {
      limit,
      per,
      weighted,
      margin: this.margin,
      epoch,
      missed: unknown ? slices(unknown, this.toldUntil, now) : [],
      demand,
      keepFree,
      reports,
    };
  }

  hear(reply: WindowReply, now: number): void {
    this.heard = { ...reply, forecast: undefined, at: now };
    [this.epoch] = reply.ticket;
    this.missed = undefined;
    if (reply.hasWaiters) this.waitersHeardAt = now;
    if (reply.forecast) this.forecast = { at: now, steps: reply.forecast };
  }

  /** Redis has taken in a request that was sent at `sentAt`, and given up on. */
  hearLate(reply: WindowReply, sentAt: number): void {
    this.epoch ??= reply.ticket[0];
    this.toldUntil = sentAt;
  }

  private keptRoom(now: number): number | undefined {
    const { heard, own } = this;
    const { share, minMs, maxMs } = DEMAND_TRUSTED;
    const trustedMs = Math.max(minMs, Math.min(maxMs, share * own.settings.per, this.untilReview));
    if (!heard || now >= heard.at + trustedMs) return undefined;
    const [unsent] = this.demand;
    const { spans = [], withOneMore = 0 } = heard.live ?? {};
    const [present = 0, ...past] = spans;
    return keptRoom([present + unsent, ...past], own.settings.limit, withOneMore + unsent);
  }
}

function slices(log: SlidingLog, after: number, now: number): [ago: number, amount: number][] {
  const slice = log.per / SLICES;
  const sums = new Map<number, number>();
  for (const { at, amount } of log.recent(now)) {
    if (at <= after) continue;
    const ago = Math.floor((now - at) / slice) * slice;
    sums.set(ago, (sums.get(ago) ?? 0) + amount);
  }
  return [...sums];
}
