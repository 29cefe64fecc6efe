// A backlog would take all room as it comes free, and live calls, which cannot wait, would find
// none. So background calls leave free what live calls are likely to need. That is judged from what
// they asked for in each recent span of time, whether or not they got it.

/**
 * The spans that are remembered. With fewer, sparse calls would find no room left for them. With
 * more, a backlog would go on leaving room long after the last of them.
 */
const SPANS_KEPT = 10;

/**
 * Demand beyond this many times what has been repeated is a single burst. With less, the peaks of
 * random traffic would be taken for bursts. With more, a burst would hold a backlog up for long.
 */
const BURST_FACTOR = 2;

/**
 * The share of the gap between peak and mean that is added to the peak. With less, over 5 in 100
 * calls that come at random times would find no room. With more, that room would stand empty.
 */
const ALLOWANCE = 0.75;

/** Background calls always get the rest, so a limit of 1 keeps no room. */
const MOST_KEPT = 0.9;

/**
 * The room that background calls leave of `limit`. `spans` has the live calls' demand, the present
 * span first. Any demand keeps its room for this span and the next, and demand that recurs for as
 * long as it is remembered. While there is any, no less than `atLeast` is kept.
 */
export function keptRoom(spans: readonly number[], limit: number, atLeast = 0): number {
  const expected = Math.max(spans[0] ?? 0, spans[1] ?? 0, recurringDemand(spans));
  return expected === 0 ? 0 : Math.min(Math.max(expected, atLeast), Math.floor(limit * MOST_KEPT));
}

/** The peak of the past spans, without single bursts, and more the more that they vary. */
function recurringDemand(spans: readonly number[]): number {
  const most = BURST_FACTOR * highestRepeated(spans);
  if (most === 0) return 0;
  const past = spans.slice(1).flatMap((demand) => (demand > 0 ? Math.min(demand, most) : []));
  const peak = Math.max(...past);
  const mean = past.reduce((sum, demand) => sum + demand, 0) / past.length;
  return peak + Math.floor((peak - mean) * ALLOWANCE);
}

/** The most that two spans have both seen. Neighbours do not count, as one burst may lie in both. */
function highestRepeated(spans: readonly number[]): number {
  let highest = 0;
  // The present span is not over, and is taken to go on like the last.
  let newerPeak = spans[0] ? (spans[1] ?? 0) : 0;
  for (let age = 2; age < spans.length; age++) {
    newerPeak = Math.max(newerPeak, spans[age - 2]!);
    highest = Math.max(highest, Math.min(newerPeak, spans[age]!));
  }
  return highest;
}

/** Measures the demand on a limit of so much in each span. */
export class LiveDemand {
  /** The present span comes first. */
  private spans: number[] = [];
  private spanStart = 0;

  constructor(public spanMs: number) {}

  add(amount: number, now: number): void {
    const earlier = this.present(now);
    this.spans[0] = earlier + amount;
  }

  kept(limit: number, now: number, atLeast?: number): number {
    this.advance(now);
    return keptRoom(this.spans, limit, atLeast);
  }

  /** The time until `kept` may fall by itself. */
  untilReview(now: number): number {
    return this.spanStart + this.spanMs - now;
  }

  /** The demand of the present span, which begins now if none is remembered. */
  protected present(now: number): number {
    this.advance(now);
    if (this.spans.length === 0) this.spanStart = now;
    return this.spans[0] ?? 0;
  }

  private advance(now: number): void {
    while (this.spans.length > 0 && now >= this.spanStart + this.spanMs) {
      this.spanStart += this.spanMs;
      this.spans = [0, ...this.spans.slice(0, SPANS_KEPT - 1)];
      if (!this.spans.some(Boolean)) this.spans = [];
    }
  }
}

/** With a shorter span, sparse calls would find no slot. With a longer one, slots would stand empty. */
const SLOT_SPAN_MS = 5000;
const RECENT_CALLS = 8;

/**
 * Measures the demand on a limit of calls in flight, as each span's peak. A call that was refused
 * counts as in flight for as long as one usually holds its slot.
 */
export class LiveSlots extends LiveDemand {
  /** The live calls that hold a slot. */
  active = 0;
  private readonly refusedAt: number[] = [];
  private holdMs = 0;

  constructor() {
    super(SLOT_SPAN_MS);
  }

  /** A live call has come, behind `queued` others. `limit` bounds what is remembered. */
  arrived(refused: boolean, now: number, limit: number, queued = 0): void {
    const { refusedAt, holdMs } = this;
    while (refusedAt.length > limit || (refusedAt[0] ?? now) < now - holdMs) refusedAt.shift();
    this.wanted(this.active + queued + refusedAt.length + 1, now);
    if (refused) refusedAt.push(now);
  }

  /** Live calls want so many slots now. */
  wanted(slots: number, now: number): void {
    this.add(Math.max(0, slots - this.present(now)), now);
  }

  released(heldMs: number): void {
    this.active--;
    this.holdMs += (heldMs - this.holdMs) / (this.holdMs === 0 ? 1 : RECENT_CALLS);
  }
}
