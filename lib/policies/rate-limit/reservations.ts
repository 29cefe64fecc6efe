import type { Call, CircuitContext, Permit, Refusal } from '../../pipeline/contracts.js';
import { LinkedQueue } from '../../pipeline/linked-queue.js';
import { detached } from '../../pipeline/scope.js';
import { microtask } from '../../pipeline/timers.js';
import type { QuotaLedger, QuotaReply, QuotaRequest } from '../../pipeline/quota-ledger.js';
import { Grant, type GrantListener, type GrantEntry } from './grant.js';
import type { SharedWindow } from './shared-window.js';

/** Redis runs one script at a time, so a larger request would hold up its other clients. */
const MAX_CALLS_PER_REQUEST = 1000;

/**
 * How many waiters ask at once. It doubles while all are admitted, so that a backlog needs few
 * round trips and is not sent to Redis whole. The least is the first waiter and the one after it,
 * which so learns its own time from the same request.
 */
const WAITERS_AT_ONCE = { min: 2, max: 128 };

/** The longest that a report waits for a request to travel with, if the window is not shorter. */
const MAX_REPORT_DELAY_MS = 1000;

/** A refusal with no time. The waiter is woken when those before it have been answered. */
const BEHIND_OTHERS: Refusal = { reason: 'rate-limit' };

export const throttled = (ms: number): Refusal => ({
  reason: 'rate-limit',
  retryAfterMs: Math.ceil(ms),
});

interface Asker {
  readonly call: Call;
  readonly cost: number;
  /** Absent once it has been answered, or has left. It is given nothing if Redis is away. */
  done?: (answer: Permit | Refusal | undefined) => void;
}

/**
 * Reserves room in one key's shared windows. One request is in flight at a time, and the next
 * carries all the calls that have come meanwhile. A refusal is remembered until its time, so
 * neither refused calls nor a backlog poll Redis.
 */
export class Reservations implements GrantListener {
  windows: readonly SharedWindow[] = [];
  private readonly queue = new LinkedQueue<Asker>();
  private asking = false;
  private waiters = 0;
  private waitersAtOnce = WAITERS_AT_ONCE.max;
  /** The waiter that Redis last refused, for which it keeps a place in the fleet's queue. */
  private blocked?: { readonly cost: number; readonly askAt: number; readonly fitsAt: number } =
    undefined;
  private reportTimer?: NodeJS.Timeout = undefined;

  constructor(
    private readonly circuit: CircuitContext,
    readonly ledger: QuotaLedger,
  ) {}

  get busy(): boolean {
    return this.asking;
  }

  /** The refusal that Redis would give, where that is known without asking. */
  knownRefusal(call: Call, cost: number, now: number): Refusal | undefined {
    if (!call.canWait) {
      const ms = Math.max(...this.windows.map((window) => window.timeUntilRoom(cost, now)));
      return ms > 0 ? throttled(ms) : undefined;
    }
    const { blocked } = this;
    if (blocked && now < blocked.askAt && cost >= blocked.cost) return this.blockedRefusal(now);
    return this.waiters >= this.waitersAtOnce && !call.outOfTime ? BEHIND_OTHERS : undefined;
  }

  /** For when there may be room sooner than Redis said. */
  forgetRefusals(): void {
    this.blocked = undefined;
    for (const window of this.windows) window.forget();
  }

  noteLiveCall(cost: number): void {
    for (const window of this.windows) window.noteLiveCall(cost);
    // A backlog leaves room only for demand that Redis has heard of.
    if (this.windows.some(({ hasWaiters }) => hasWaiters)) this.reportSoon();
  }

  noteMissed(cost: number, now: number): void {
    for (const window of this.windows) window.noteMissed(cost, now);
    this.reportSoon();
  }

  /** Returns a function that withdraws the question. */
  ask(call: Call, cost: number, done: NonNullable<Asker['done']>): () => void {
    const asker: Asker = { call, cost, done };
    this.queue.push(asker);
    if (call.canWait) this.waiters++;
    this.send();
    return () => this.leave(asker);
  }

  private leave(asker: Asker): void {
    if (asker.done && asker.call.canWait) this.waiters--;
    asker.done = undefined;
  }

  private answer(asker: Asker, answer: Permit | Refusal | undefined): void {
    const { done } = asker;
    this.leave(asker);
    done?.(answer);
  }

  private send(): void {
    if (this.asking) return;
    this.asking = true;
    // The rest of this tick's calls join the request.
    detached(() => microtask(() => void this.roundTrips()));
  }

  private async roundTrips(): Promise<void> {
    do {
      const { windows } = this;
      const askers = this.takeAskers();
      const sentAt = performance.now();
      const reply = await this.ledger.reserve(this.circuit, (lost) =>
        this.request(windows, askers, lost),
      );
      if (reply) this.hear(reply, windows, askers, sentAt);
      else for (const asker of askers) this.answer(asker, undefined);
      this.refuseQueued(reply?.askAgainMs !== undefined);
      this.circuit.wake();
    } while (this.queue.first);
    this.asking = false;
    if (this.windows.some((window) => window.hasMissed(performance.now()))) this.reportSoon();
  }

  private takeAskers(): Asker[] {
    const { queue } = this;
    const askers = [];
    while (queue.first && askers.length < MAX_CALLS_PER_REQUEST) {
      if (queue.first.item.done) askers.push(queue.first.item);
      queue.remove(queue.first);
    }
    return askers;
  }

  private request(
    windows: readonly SharedWindow[],
    askers: Asker[],
    lost: readonly number[],
  ): QuotaRequest {
    const now = performance.now();
    clearTimeout(this.reportTimer);
    this.reportTimer = undefined;
    return {
      windows: windows.map((window, i) => window.request(lost.includes(i), now)),
      calls: askers.map(({ call, cost }) => [cost, call.canWait]),
    };
  }

  private hear(
    reply: QuotaReply,
    windows: readonly SharedWindow[],
    askers: Asker[],
    sentAt: number,
  ): void {
    const now = performance.now();
    const isAdmitted = (i: number): boolean => reply.admitted[i] === '1';
    windows.forEach((window, i) => window.hear(reply.windows[i]!, now));
    const admitted = askers.filter((_, i) => isAdmitted(i));
    const blocked = askers.find(({ call }, i) => call.canWait && !isAdmitted(i));
    this.pace(admitted.filter(({ call }) => call.canWait).length, blocked !== undefined);
    if (blocked) {
      const { askAgainMs = 0, retryAfterMs = 0 } = reply;
      this.blocked = { cost: blocked.cost, askAt: now + askAgainMs, fitsAt: now + retryAfterMs };
    }
    const refusals = askers.flatMap((asker, i) =>
      isAdmitted(i) ? [] : [{ asker, refusal: this.refusalOf(asker, now) }],
    );
    if (admitted.length > 0) {
      const entries = windows.map((window, i) => ({
        window,
        ticket: reply.windows[i]!.ticket,
        trustsAnswersFor: window.noteGrant(now),
      }));
      this.admit(admitted, entries, sentAt);
    }
    for (const { asker, refusal } of refusals) this.answer(asker, refusal);
  }

  private pace(admittedWaiters: number, anyRefused: boolean): void {
    if (admittedWaiters === 0) return;
    const { min, max } = WAITERS_AT_ONCE;
    const next = Math.max(min, 2 * admittedWaiters, anyRefused ? 0 : this.waitersAtOnce);
    this.waitersAtOnce = Math.min(max, next);
    this.blocked = undefined;
  }

  private admit(askers: Asker[], entries: GrantEntry[], sentAt: number): void {
    const grant = new Grant(entries, askers.length, sentAt, this);
    for (const asker of askers) {
      const permit = grant.permitFor(asker.cost, asker.call.canWait);
      if (asker.done) this.answer(asker, permit);
      else permit.refund();
    }
  }

  private refusalOf({ call, cost }: Asker, now: number): Refusal {
    if (call.canWait) return this.blockedRefusal(now);
    return this.knownRefusal(call, cost, now) ?? throttled(1);
  }

  private blockedRefusal(now: number): Refusal {
    const { askAt, fitsAt } = this.blocked!;
    return { ...throttled(fitsAt - now), askAgainMs: askAt - now };
  }

  /** Answers those for which the reply has settled the matter. No waiter overtakes a refused one. */
  private refuseQueued(waiterRefused: boolean): void {
    const now = performance.now();
    for (let node = this.queue.first, left = this.queue.size; node && left > 0; left--) {
      const current = node;
      const { call, cost, done } = current.item;
      node = node.after;
      let refusal: Refusal | undefined;
      if (!call.canWait) refusal = this.knownRefusal(call, cost, now);
      else if (waiterRefused && this.blocked) refusal = this.blockedRefusal(now);
      if (done && !refusal) continue;
      this.queue.remove(current);
      this.answer(current.item, refusal);
    }
  }

  /** Sends what there is to tell, unless a call's request takes it along first. */
  reportSoon(): void {
    if (this.reportTimer) return;
    const ms = Math.min(
      MAX_REPORT_DELAY_MS,
      ...this.windows.map(({ own }) => own.settings.per / 4),
    );
    const report = (): void => {
      this.reportTimer = undefined;
      if (this.asking) this.reportSoon();
      else if (!this.circuit.runtime.closed.aborted) this.send();
    };
    this.reportTimer = detached(() => setTimeout(report, ms).unref());
  }
}
