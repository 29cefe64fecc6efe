import type { CircuitContext, Permit, Refusal, Ticket } from '../../pipeline/contracts.js';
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

/** What Redis has said about one call. It is empty if Redis is away. */
interface Answer {
  readonly permit?: Permit;
  readonly refusal?: Refusal;
}

interface Asker {
  readonly ticket: Ticket;
  /** Absent once it has been answered, or has left. */
  done?: (answer: Answer) => void;
}

/** One request. It keeps its windows, as the circuit may be configured before the reply. */
interface RoundTrip {
  readonly windows: readonly SharedWindow[];
  readonly askers: readonly Asker[];
  readonly sentAt: number;
}

const isBackground = ({ ticket }: Asker): boolean => ticket.background;

/**
 * Reserves room in one key's shared windows. One request is in flight at a time, and the next
 * carries all the calls that have come meanwhile. A refusal is remembered until its time, so
 * neither refused calls nor a backlog poll Redis.
 */
export class Reservations implements GrantListener {
  windows: readonly SharedWindow[] = [];
  /** Whether a request is in flight, or about to be. */
  asking = false;
  /** The calls for the next request. */
  private unsent: Asker[] = [];
  private waiters = 0;
  private waitersAtOnce = WAITERS_AT_ONCE.max;
  /** The waiter that Redis last refused, for which it keeps a place in the fleet's queue. */
  private blocked?: { readonly cost: number; readonly askAt: number; readonly fitsAt: number } =
    undefined;
  private dropsClaim = false;
  private reportTimer?: NodeJS.Timeout = undefined;

  constructor(
    private readonly circuit: CircuitContext,
    readonly ledger: QuotaLedger,
  ) {}

  /** The refusal that Redis would give, where that is known without asking. */
  knownRefusal(
    { call: { cost }, background, outOfTime }: Ticket,
    now: number,
  ): Refusal | undefined {
    if (!background) {
      const ms = Math.max(...this.windows.map((window) => window.timeUntilRoom(cost, now)));
      return ms > 0 ? throttled(ms) : undefined;
    }
    const { blocked } = this;
    if (blocked && now < blocked.askAt && cost >= blocked.cost) return this.blockedRefusal(now);
    return this.waiters >= this.waitersAtOnce && !outOfTime ? BEHIND_OTHERS : undefined;
  }

  /** For when there may be room sooner than Redis said. */
  forgetRefusals(): void {
    this.blocked = undefined;
    for (const window of this.windows) window.forget();
  }

  /** Other instances leave room for this one's waiter, so they must hear when there is none. */
  dropUnusedClaim(): void {
    if (!this.blocked || this.waiters > 0 || this.circuit.queue?.waiters) return;
    this.blocked = undefined;
    this.dropsClaim = true;
    this.send();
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
  ask(ticket: Ticket, done: NonNullable<Asker['done']>): () => void {
    const asker: Asker = { ticket, done };
    this.unsent.push(asker);
    if (ticket.background) this.waiters++;
    this.send();
    return () => this.leave(asker);
  }

  private leave(asker: Asker): void {
    if (asker.done && asker.ticket.background) this.waiters--;
    asker.done = undefined;
  }

  private answer(asker: Asker, answer: Answer): void {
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
      const askers = this.unsent.splice(0, MAX_CALLS_PER_REQUEST).filter(({ done }) => done);
      const trip = { windows: this.windows, askers, sentAt: performance.now() };
      const { dropsClaim } = this;
      this.dropsClaim = false;
      const reply = await this.ledger.reserve(
        this.circuit,
        (lost) => ({ ...this.request(trip, lost), ...(dropsClaim && { dropsClaim }) }),
        (late) => this.hearLate(late, trip),
      );
      if (reply) this.hear(reply, trip);
      else for (const asker of askers) this.answer(asker, {});
      this.refuseUnsent(reply?.askAgainMs !== undefined);
      this.dropUnusedClaim();
      this.circuit.queue?.wake();
    } while (this.unsent.length > 0 || this.dropsClaim);
    this.asking = false;
    if (this.windows.some((window) => window.hasMissed(performance.now()))) this.reportSoon();
  }

  private request({ windows, askers }: RoundTrip, lost: readonly number[]): QuotaRequest {
    const now = performance.now();
    clearTimeout(this.reportTimer);
    this.reportTimer = undefined;
    return {
      windows: windows.map((window, i) => window.request(lost.includes(i), now)),
      calls: askers.map(({ ticket }) => [ticket.call.cost, ticket.background]),
    };
  }

  private hear(reply: QuotaReply, { windows, askers, sentAt }: RoundTrip): void {
    const now = performance.now();
    const marked = (mark: string): Asker[] => askers.filter((_, i) => reply.admitted[i] === mark);
    const [admitted, refused] = [marked('1'), marked('0')];
    windows.forEach((window, i) => window.hear(reply.windows[i]!, now));
    // These ask again, now that the room to keep is known.
    this.unsent.unshift(...marked('?'));
    const blocked = refused.find(isBackground);
    this.pace(admitted.filter(isBackground).length, blocked !== undefined);
    if (blocked) {
      const { askAgainMs = 0, retryAfterMs = 0 } = reply;
      const askAt = now + Math.min(askAgainMs, ...windows.map(({ untilReview }) => untilReview));
      this.blocked = { cost: blocked.ticket.call.cost, askAt, fitsAt: now + retryAfterMs };
    }
    const refusals = refused.map((asker) => ({ asker, refusal: this.refusalOf(asker, now) }));
    if (admitted.length > 0) {
      const entries = windows.map((window, i) => ({
        window,
        ticket: reply.windows[i]!.ticket,
        trustsAnswersFor: window.noteGrant(now),
      }));
      this.admit(admitted, entries, sentAt);
    }
    for (const { asker, refusal } of refusals) this.answer(asker, { refusal });
  }

  /** These calls were decided without Redis, and reported as missed if they ran. They count once. */
  private hearLate(reply: QuotaReply, { windows, askers, sentAt }: RoundTrip): void {
    const admitted = askers.filter((_, i) => reply.admitted[i] === '1');
    windows.forEach((window, i) => {
      const heard = reply.windows[i]!;
      window.hearLate(heard, sentAt);
      for (const { ticket } of admitted) {
        window.note(heard.ticket, { refund: [ticket.call.cost, ticket.background] });
      }
    });
    this.reportSoon();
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
      const permit = grant.permitFor(asker.ticket.call.cost, asker.ticket.background);
      if (asker.done) this.answer(asker, { permit });
      else permit.refund();
    }
  }

  private refusalOf({ ticket }: Asker, now: number): Refusal {
    if (ticket.background) return this.blockedRefusal(now);
    return this.knownRefusal(ticket, now) ?? throttled(1);
  }

  private blockedRefusal(now: number): Refusal {
    const { askAt, fitsAt } = this.blocked!;
    return { ...throttled(fitsAt - now), askAgainMs: Math.max(1, askAt - now) };
  }

  /** Answers those for which the reply has settled the matter. No waiter overtakes a refused one. */
  private refuseUnsent(waiterRefused: boolean): void {
    const now = performance.now();
    const forWaiters = waiterRefused && this.blocked ? this.blockedRefusal(now) : undefined;
    for (const asker of this.unsent.slice()) {
      const refusal = isBackground(asker) ? forWaiters : this.knownRefusal(asker.ticket, now);
      if (refusal) this.answer(asker, { refusal });
    }
    this.unsent = this.unsent.filter(({ done }) => done);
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
