import type { CircuitSnapshot } from '../../events/snapshot.js';
import type {
  Attempt,
  Call,
  CircuitContext,
  Limiter,
  Permit,
  Refusal,
  Wait,
} from '../../pipeline/contracts.js';
import { isRefusal } from '../../pipeline/refusal.js';
import type { PolicyState } from '../policy.js';
import { costOf, tooLarge } from './cost.js';
import { type options, type WindowSettings, windowsOf } from './options.js';
import { Reservations, throttled } from './reservations.js';
import { SharedWindow } from './shared-window.js';
import { Spreading } from './spreading.js';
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

const spend = (windows: readonly Window[], call: Call, cost: number, now: number): Permit =>
  windows.length === 1
    ? windows[0]!.spend(call, cost, now)
    : allOf(windows.map((window) => window.spend(call, cost, now)));

/** Admits an attempt if every window of one key has room for it, and then spends in all of them. */
export class RateLimiter implements Limiter, PolicyState {
  private windows: Window[] = [];
  /** Those that are not shared. */
  private local: Window[] = [];
  private largestCost = Infinity;
  private readonly spreading = new Spreading();
  /** Present while any window is shared. */
  private reservations?: Reservations = undefined;

  constructor(private readonly circuit: CircuitContext<typeof options>) {
    this.configure();
  }

  get busy(): boolean {
    const now = performance.now();
    return this.windows.some((window) => !window.isEmpty(now)) || this.reservations?.busy === true;
  }

  acquire({ call }: Attempt, now: number): Permit | Refusal | Wait {
    const { reservations } = this;
    const cost = costOf(call);
    // The limit may have been lowered while the call was waiting.
    if (cost > this.largestCost) {
      return { reason: 'rate-limit', error: tooLarge(this.circuit, cost) };
    }
    if (!call.canWait) {
      for (const window of this.windows) window.noteLiveCall(cost, now);
      reservations?.noteLiveCall(cost);
    }
    if (!reservations) return this.acquireLocally(call, cost, now);
    if (reservations.ledger.awaySince !== undefined) return this.acquireShare(call, cost, now);
    return this.acquireShared(reservations, call, cost, now);
  }

  /** A window keeps what it has counted, as long as there is one that counts the same thing. */
  configure(): void {
    const unclaimed = new Set(this.windows);
    const claim = (fits: (old: WindowSettings) => boolean): Window | undefined => {
      const window = [...unclaimed].find(({ settings }) => fits(settings));
      unclaimed.delete(window!);
      return window;
    };
    const all = windowsOf(this.circuit.settings.rateLimit);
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

  /** A limit holds for each key, so the whole circuit shows the key that is nearest to it. */
  addTo(whole: Partial<CircuitSnapshot>): void {
    this.snapshot().quota!.forEach(({ used }, i) => {
      const window = whole.quota![i]!;
      window.used = Math.max(window.used, used);
    });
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

  private timeUntilLocalRoom(call: Call, cost: number, now: number): number {
    let ms = 0;
    for (const window of this.local) ms = Math.max(ms, window.timeUntilRoom(call, cost, now));
    return ms;
  }

  private acquireLocally(call: Call, cost: number, now: number): Permit | Refusal | Wait {
    const { spreading, local } = this;
    const mayBeBacklog =
      call.canWait &&
      !spreading.isOn(now) &&
      this.circuit.settings.enforce &&
      (spreading.isHolding ||
        (spreading.delay(local, call, cost, now) > 0 &&
          this.timeUntilLocalRoom(call, cost, now) === 0));
    if (!mayBeBacklog) return this.decideLocally(call, cost, now);
    return spreading.hold(local, cost, () => this.decideLocally(call, cost, performance.now()));
  }

  private decideLocally(call: Call, cost: number, now: number): Permit | Refusal {
    const { spreading, local } = this;
    const ms =
      this.timeUntilLocalRoom(call, cost, now) ||
      (spreading.isOn(now) ? spreading.delay(local, call, cost, now) : 0);
    return ms > 0 ? throttled(ms) : spend(local, call, cost, now);
  }

  private acquireShared(
    reservations: Reservations,
    call: Call,
    cost: number,
    now: number,
  ): Permit | Refusal | Wait {
    const known = reservations.knownRefusal(call, cost, now);
    const ms = this.timeUntilLocalRoom(call, cost, now);
    if (ms > (known?.retryAfterMs ?? 0)) return throttled(ms);
    if (known) return known;
    const wait: Wait = (done) => {
      // Local room is held while Redis is asked, and then counted from when the call really starts.
      let held: Permit | undefined = spend(this.local, call, cost, now);
      const letGo = (): void => {
        held?.refund?.();
        held = undefined;
      };
      const withdraw = reservations.ask(call, cost, (answer) => {
        const startsAt = performance.now();
        letGo();
        if (!answer) done(this.acquireShare(call, cost, startsAt));
        else if (isRefusal(answer)) done(answer);
        else done(allOf([answer, spend(this.windows, call, cost, startsAt)]));
      });
      return () => (letGo(), withdraw());
    };
    if (this.circuit.settings.enforce) return Object.assign(wait, { brief: true });
    // A dry run's calls do reach the provider, so they are counted, but they do not wait for that.
    wait(() => {});
    return {};
  }

  /** Without Redis, each instance keeps to an equal share of a shared window. */
  private acquireShare(call: Call, cost: number, now: number): Permit | Refusal {
    const { reservations, windows } = this;
    const { instances, awaySince = now } = this.circuit.runtime.quotas!;
    if (instances === undefined) this.circuit.warn(NEVER_REACHED);
    let ms = this.timeUntilLocalRoom(call, cost, now);
    const mayStayBack = call.canWait && !call.outOfTime && instances !== 1;
    for (const window of reservations?.windows ?? []) {
      ms = Math.max(ms, window.own.timeUntilShare(call, cost, now, instances ?? 1, awaySince));
      if (mayStayBack) ms = Math.max(ms, window.timeUntilHandOver(awaySince, now));
    }
    ms = Math.max(ms, reservations?.knownRefusal(call, cost, now)?.retryAfterMs ?? 0);
    if (ms > 0) return { ...throttled(ms), askAgainMs: Math.min(ms, LOOK_FOR_REDIS_MS) };
    reservations?.noteMissed(cost, now);
    return spend(windows, call, cost, now);
  }
}
