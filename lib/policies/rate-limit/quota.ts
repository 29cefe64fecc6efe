import type { CircuitSnapshot } from '../../types/snapshot.js';
import type {
  CircuitContext,
  Permit,
  Refusal,
  Resource,
  Ticket,
} from '../../pipeline/contracts.js';
import { definePolicy, type PolicyState } from '../policy.js';
import { tooLarge } from './cost.js';
import { options, type WindowSettings, windowsIn } from './options.js';
import { Reservations, throttled } from './reservations.js';
import { SharedWindow } from './shared-window.js';
import { Window } from './window.js';

/** While Redis is away, a waiter looks this often whether it is back. That sends no command. */
const LOOK_FOR_REDIS_MS = 1000;

const NEVER_REACHED =
  'Redis has not been reached yet, so this instance takes the whole of a shared rateLimit for itself. ' +
  'Several instances may exceed the quota together. Check the connection to Redis.';

const allOf = (permits: Permit[]): Permit => ({
  record: (outcome, error) => permits.forEach((permit) => permit.record?.(outcome, error)),
  refund: () => permits.forEach((permit) => permit.refund?.()),
});

const spend = (windows: readonly Window[], ticket: Ticket, now: number): Permit =>
  windows.length === 1
    ? windows[0]!.spend(ticket.call, now)
    : allOf(windows.map((window) => window.spend(ticket.call, now)));

/** Has room for an attempt if every window of one key has, and then spends in all of them. */
class Quota implements Resource, PolicyState {
  private windows: Window[] = [];
  /** Those that are not shared. */
  private local: Window[] = [];
  private largestCost = Infinity;
  /** Present while any window is shared. */
  private reservations?: Reservations = undefined;

  constructor(private readonly circuit: CircuitContext<typeof options>) {
    this.configure();
  }

  get capacity(): number {
    return Math.min(...this.windows.map(({ settings }) => settings.limit));
  }

  get busy(): boolean {
    const now = performance.now();
    return this.windows.some((window) => !window.isEmpty(now)) || !!this.reservations?.asking;
  }

  roomFor(ticket: Ticket, now: number): Refusal | undefined {
    const { reservations } = this;
    const { cost } = ticket.call;
    // The limit may have been lowered while the call was waiting.
    if (cost > this.largestCost) {
      const error = tooLarge(this.circuit, cost);
      return error && { reason: 'rate-limit', error };
    }
    if (!ticket.background) {
      for (const window of this.windows) window.noteLiveCall(cost, now);
      reservations?.noteLiveCall(cost);
    }
    if (!reservations) return this.localRefusal(ticket, now) ?? this.spreading(ticket, now);
    if (reservations.ledger.awaySince !== undefined) return this.refusalByShare(ticket, now);
    const known = reservations.knownRefusal(ticket, now);
    const local = this.localRefusal(ticket, now);
    return (local?.retryAfterMs ?? 0) > (known?.retryAfterMs ?? 0) ? local : known;
  }

  take(ticket: Ticket, now: number, beyondLimit: boolean): Permit {
    const { reservations } = this;
    if (beyondLimit || ticket.call.cost > this.largestCost) return {};
    const asksRedis = reservations && reservations.ledger.awaySince === undefined;
    return asksRedis ? this.reserve(reservations, ticket, now) : this.spendUnasked(ticket, now);
  }

  gaveUp(): void {
    this.reservations?.dropUnusedClaim();
  }

  /** A window keeps what it has counted, as long as there is one that counts the same thing. */
  configure(): void {
    const unclaimed = new Set(this.windows);
    const claim = (fits: (old: WindowSettings) => boolean): Window | undefined => {
      const window = [...unclaimed].find(({ settings }) => fits(settings));
      unclaimed.delete(window!);
      return window;
    };
    const all = windowsIn(this.circuit);
    const unchanged = all.map(({ weighted, per }) =>
      claim((old) => !old.weighted === !weighted && old.per === per),
    );
    this.windows = all.map((settings, i) => {
      const kept = unchanged[i] ?? claim((old) => !old.weighted === !settings.weighted);
      return kept?.configure(settings) ?? new Window(settings);
    });
    this.local = this.windows.filter(({ settings }) => !settings.shared);
    this.largestCost = Math.min(...all.map(({ weighted, limit }) => (weighted ? limit : Infinity)));
    this.configureShared();
  }

  snapshot(): Partial<CircuitSnapshot> {
    const now = performance.now();
    const quota = this.windows.map((window) => {
      const { limit, per: perMs, weighted = false, shared = false } = window.settings;
      const used = (this.sharedPartOf(window) ?? window).used(now);
      return { limit, perMs, used, weighted, shared };
    });
    return { quota };
  }

  private sharedPartOf(window: Window): SharedWindow | undefined {
    return this.reservations?.windows.find(({ own }) => own === window);
  }

  private configureShared(): void {
    const shared = this.windows
      .filter(({ settings }) => settings.shared)
      .map((window) => this.sharedPartOf(window) ?? new SharedWindow(window));
    if (shared.length === 0) return (this.reservations = undefined);
    this.reservations ??= new Reservations(this.circuit, this.circuit.runtime.quotas!);
    this.reservations.windows = shared;
    this.reservations.forgetRefusals();
  }

  private localRefusal(ticket: Ticket, now: number): Refusal | undefined {
    let ms = 0;
    for (const window of this.local) ms = Math.max(ms, window.timeUntilRoom(ticket.call, now));
    if (ms === 0) return undefined;
    if (!ticket.background) return throttled(ms);
    // The room that is kept for live calls may be given up before then.
    const reviews = this.local.map((window) => window.untilReview(now));
    return { ...throttled(ms), askAgainMs: Math.ceil(Math.min(ms, ...reviews)) };
  }

  /** Holds back a background call that fits, if it is one of a long backlog. */
  private spreading(ticket: Ticket, now: number): Refusal | undefined {
    if (!ticket.patient) return undefined;
    const { cost } = ticket.call;
    const ms = Math.max(...this.local.map((window) => window.spreadDelay(cost, now)));
    if (ms <= 0) return undefined;
    // The size of a burst is known only once the rest of it has queued up behind this call.
    if (!ticket.waiting) return { reason: 'rate-limit', askAgainMs: 0 };
    const { waiters } = this.circuit.queue!;
    const isLong = this.local.some((window) => window.isLongBacklog(waiters, cost));
    return isLong ? { reason: 'rate-limit', askAgainMs: Math.ceil(ms) } : undefined;
  }

  /** Local room is held while Redis is asked, and then counted from when the call really starts. */
  private reserve(reservations: Reservations, ticket: Ticket, now: number): Permit {
    let held = spend(this.local, ticket, now);
    let withdraw: (() => void) | undefined;
    const confirm: Permit['confirm'] = (done) => {
      withdraw = reservations.ask(ticket, ({ permit, refusal: byRedis }) => {
        const startsAt = performance.now();
        held.refund?.();
        held = {};
        const refusal = permit ? undefined : (byRedis ?? this.refusalByShare(ticket, startsAt));
        if (permit) held = allOf([permit, spend(this.windows, ticket, startsAt)]);
        else if (!refusal) held = this.spendUnasked(ticket, startsAt);
        done(refusal);
      });
    };
    return {
      confirm,
      record: (outcome, error) => held.record?.(outcome, error),
      refund: () => {
        withdraw?.();
        held.refund?.();
      },
    };
  }

  /** Without Redis, each instance keeps to an equal share of a shared window. */
  private refusalByShare(ticket: Ticket, now: number): Refusal | undefined {
    const { reservations } = this;
    const { instances, awaySince = now } = this.circuit.runtime.quotas!;
    if (instances === undefined) this.circuit.warn(NEVER_REACHED);
    let ms = this.localRefusal(ticket, now)?.retryAfterMs ?? 0;
    const mayStayBack = ticket.background && !ticket.outOfTime && instances !== 1;
    for (const window of reservations?.windows ?? []) {
      ms = Math.max(ms, window.own.timeUntilShare(ticket.call, now, instances ?? 1, awaySince));
      if (mayStayBack) ms = Math.max(ms, window.timeUntilHandOver(awaySince, now));
    }
    ms = Math.max(ms, reservations?.knownRefusal(ticket, now)?.retryAfterMs ?? 0);
    return ms > 0 ? { ...throttled(ms), askAgainMs: Math.min(ms, LOOK_FOR_REDIS_MS) } : undefined;
  }

  private spendUnasked(ticket: Ticket, now: number): Permit {
    this.reservations?.noteMissed(ticket.call.cost, now);
    return spend(this.windows, ticket, now);
  }
}

/** Keeps attempts within a quota, on this instance or across the fleet. */
export const rateLimit = definePolicy({ options, enabledBy: 'rateLimit', resource: Quota });
