import * as v from 'valibot';
import type { CircuitSnapshot } from '../types/snapshot.js';
import type { OptionDefinitions } from '../options/definition.js';
import { duration, fields, orFalse, whole } from '../options/values.js';
import type {
  Attempt,
  CircuitContext,
  Permit,
  Refusal,
  Resource,
  Ticket,
} from '../pipeline/contracts.js';
import { LiveSlots } from '../pipeline/queue/kept-room.js';
import { FULL } from '../pipeline/refusal.js';
import type { Scope } from '../pipeline/scope.js';
import { definePolicy, type PolicyState } from './policy.js';

const bulkheadFields = fields({
  maxConcurrent: whole(1),
  maxQueue: v.optional(whole(0), 0),
  queueTimeout: v.optional(duration(), 10_000),
});

const options = {
  bulkhead: { level: 'circuit', schema: orFalse(bulkheadFields), default: false },
} as const satisfies OptionDefinitions;

type BulkheadSettings = v.InferOutput<typeof bulkheadFields>;

/** An attempt's use of a slot. The uses of one slot make a chain, from lender to borrower. */
interface Hold extends Permit {
  readonly attempt: Attempt;
  lender?: Hold;
  borrower?: Hold;
  /** Whether a nested call took this slot for itself, beside the one that it could have borrowed. */
  readonly extra: boolean;
  /** When a live call took it, if slots are being kept for those. */
  readonly liveSince: number | undefined;
}

/**
 * A semaphore. A call that is nested in another on the same circuit could wait for ever for the slot
 * that the outer call holds, so it borrows that slot. Its siblings take turns at it, and use other
 * slots only while no other call wants them.
 */
class Bulkhead implements Resource, PolicyState {
  private active = 0;
  private extras = 0;
  private readonly holds = new Map<Scope, Hold>();
  /** Made by the first background call, since only those leave slots free. */
  private live?: LiveSlots = undefined;

  constructor(private readonly circuit: CircuitContext<typeof options>) {}

  get capacity(): number | undefined {
    const { bulkhead } = this.circuit.settings;
    return bulkhead ? bulkhead.maxConcurrent : undefined;
  }

  get isSerial(): boolean {
    return this.capacity === 1;
  }

  get busy(): boolean {
    return this.active > 0;
  }

  roomFor(ticket: Ticket, now: number): Refusal | undefined {
    const { settings, queue } = this.circuit;
    const { maxConcurrent, maxQueue, queueTimeout } = settings.bulkhead as BulkheadSettings;
    const lender = this.lenderFor(ticket.attempt);
    if (lender && !lender.borrower) return undefined;
    const placed = queue?.placed ?? 0;
    const isSpokenFor = placed > 0 && !ticket.waiting;
    const isFull = this.active >= maxConcurrent || isSpokenFor;
    if (lender) return isFull ? untilReturned(lender, ticket) : undefined;

    // A slot that a nested call has taken was only spare, so another call may wait for it.
    const places = maxQueue + this.extras;
    if (ticket.background) this.live ??= new LiveSlots();
    else if (!ticket.waiting)
      this.live?.arrived(isFull && placed >= places, now, maxConcurrent, placed);
    if (!isFull) return this.keptFrom(ticket, maxConcurrent, now);
    const mayQueue = places > 0 || ticket.waiting;
    return mayQueue ? { reason: 'bulkhead', terms: { places, ms: queueTimeout } } : FULL;
  }

  take({ attempt, background }: Ticket, now: number): Permit {
    const enclosing = this.lenderFor(attempt);
    const lender = enclosing?.borrower ? undefined : enclosing;
    const isLive = this.live && !enclosing && !background;
    const hold: Hold = {
      attempt,
      lender,
      borrower: undefined,
      extra: enclosing !== lender,
      liveSince: isLive ? now : undefined,
      record: () => attempt.cancelled && hold.lender && this.circuit.queue?.review(hold.lender),
      release: () => this.release(hold),
    };
    attempt.scope.needsContext = true;
    this.holds.set(attempt.scope, hold);
    if (lender) lender.borrower = hold;
    else this.active++;
    if (hold.extra) this.extras++;
    if (isLive) this.live!.active++;
    return hold;
  }

  snapshot(): Partial<CircuitSnapshot> {
    return { bulkhead: { active: this.active, queued: this.circuit.queue?.queued ?? 0 } };
  }

  /** The refusal of a background call, if the free slots are kept for live calls. */
  private keptFrom(ticket: Ticket, limit: number, now: number): Refusal | undefined {
    const { live, active, extras } = this;
    if (!live || !ticket.background || ticket.outOfTime) return undefined;
    if (active - extras - live.active < limit - live.kept(limit, now)) return undefined;
    return { reason: 'bulkhead', askAgainMs: live.untilReview(now) };
  }

  private release(hold: Hold): void {
    const { attempt, lender, borrower, extra, liveSince } = hold;
    const { queue } = this.circuit;
    this.holds.delete(attempt.scope);
    if (borrower) borrower.lender = lender;
    if (lender) lender.borrower = borrower;
    if (!lender && !borrower) this.active--;
    if (extra) this.extras--;
    if (liveSince !== undefined) this.live!.released(performance.now() - liveSince);
    if (lender) queue?.offer(lender);
    // Those that waited for this slot look for a lender further out.
    queue?.offer(hold);
  }

  private lenderFor({ call }: Attempt): Hold | undefined {
    const scope = call.enclosing?.nearest((each) => this.holds.has(each));
    let hold = scope && this.holds.get(scope);
    // A call made for a stream's item cannot wait for that stream to end, so the stream lends on.
    while (hold?.borrower?.attempt.answered && !hold.borrower.attempt.cancelled) {
      hold = hold.borrower;
    }
    return hold;
  }
}

/**
 * A nested call needs no place in the queue, since its enclosing call has been admitted. But work
 * that was cancelled may never end, so the call waits for that only as long as its own timeout.
 */
function untilReturned(lender: Hold, { call }: Ticket): Refusal {
  const ms = (lender.borrower!.attempt.cancelled && call.options.timeout) || Infinity;
  return { reason: 'bulkhead', terms: { places: Infinity, ms, lender } };
}

/** Limits the attempts that one key has in flight. */
export const bulkhead = definePolicy({ options, enabledBy: 'bulkhead', resource: Bulkhead });
