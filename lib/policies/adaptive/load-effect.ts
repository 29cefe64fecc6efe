// Does sending less help? A limit is of use only where it does, and every limit asks that here.
//
// For live calls it looks first, since a limit that is tried in vain loses calls. Requests come
// unevenly, so if load is the cause, the rejected calls stand out: they met more calls in flight, or
// came sooner after the last. One tenant's 429s and one node's errors do not.
//
// A job's load hardly varies by itself, and looking can mislead. So every limit is also a trial: if
// the trouble is no less at half the load, the limit is of no use.
import type { SentCall } from './sent-call.js';

/** In standard deviations. The test is repeated at each rejection, so less would be met by chance. */
const SIGNIFICANT = 3.5;
const LEAST_CALLS = 20;
/** With fewer calls, an effect that is shared with other instances would never show. */
const MEMORY = 1000;
/** So many calls with no rejection end a look. With more, a tenant that comes and goes would pass for load. */
const CALM_CALLS = 30;
/** At half the load, trouble that is due to load falls well below this share of what it was. */
const UNCHANGED = 0.75;
/** Trouble that has grown so many times has a new cause, such as a quota that has shrunk. */
const NEW_TROUBLE = 12;
/** With fewer successes since it last judged, a limit may still be on its way to the right value. */
const LEAST_SUCCESSES = 6;

/** Compares the rejected calls with all calls, by one measure. */
class Measure {
  private sum = 0;
  private squares = 0;
  private ofRejected = 0;
  private rejections = 0;
  calls = 0;

  get mean(): number {
    return this.sum / this.calls;
  }

  sent(value: number): void {
    this.sum += value;
    this.squares += value ** 2;
    if (++this.calls <= MEMORY) return;
    for (const field of ['sum', 'squares', 'ofRejected', 'rejections', 'calls'] as const)
      this[field] /= 2;
  }

  rejected(value: number): void {
    this.ofRejected += value;
    this.rejections++;
  }

  /** By how many standard errors the rejected calls stand higher, if by more than `least`. */
  score(least: number): number {
    const { calls, mean, rejections } = this;
    const weight = rejections * (1 - rejections / calls);
    const difference = (this.ofRejected - rejections * mean) / weight;
    const deviation = Math.sqrt(Math.max(0, this.squares / calls - mean ** 2));
    return weight >= 1 && difference > least ? (difference * Math.sqrt(weight)) / deviation : 0;
  }
}

// As roots, so that no extreme value decides.
const loadOf = ({ load }: SentCall): number => Math.sqrt(load);
const hasteOf = ({ gapMs }: SentCall): number => -Math.sqrt(gapMs);

interface Seen {
  isRejected?: boolean;
  nextHaste?: number;
}

/** The look, at the live calls that are sent after one has been rejected. */
export class Observation {
  private readonly seen = new WeakMap<SentCall, Seen>();
  private last: Seen = {};
  private readonly load = new Measure();
  private readonly haste = new Measure();
  /** A control: the next call cannot have caused a rejection, so if it stands out too, they are one caller's burst. */
  private readonly nextHaste = new Measure();
  private calmCalls = 0;
  /** The recent share of calls that were a job's. */
  private jobShare = 0;

  get isOver(): boolean {
    return this.calmCalls > CALM_CALLS;
  }

  sent(call: SentCall): void {
    this.jobShare += (Number(call.background) - this.jobShare) / LEAST_CALLS;
    if (call.background) return;
    this.calmCalls++;
    this.load.sent(loadOf(call));
    this.haste.sent(hasteOf(call));
    this.nextHaste.sent(hasteOf(call));
    this.last.nextHaste = hasteOf(call);
    if (this.last.isRejected) this.nextHaste.rejected(hasteOf(call));
    this.seen.set(call, (this.last = {}));
  }

  /** Takes a rejected call. */
  followsLoad(call: SentCall): boolean {
    const { load, haste, nextHaste } = this;
    const seen = this.seen.get(call);
    this.calmCalls = 0;
    if (!seen) return false;
    seen.isRejected = true;
    load.rejected(loadOf(call));
    haste.rejected(hasteOf(call));
    if (seen.nextHaste !== undefined) nextHaste.rejected(seen.nextHaste);
    // A smaller difference than most of a call, or a tenth of the gap, may be a round robin's pattern.
    const score = Math.max(load.score(1 / (3 * load.mean)), haste.score(-haste.mean / 20));
    // A job gives way before live calls have to.
    const isTelling = haste.calls >= LEAST_CALLS && this.jobShare < 0.2;
    return isTelling && score > SIGNIFICANT && nextHaste.score(0) < score / 2;
  }
}

/** How much trouble there was at some level of load. The trouble is a time, or a share of failures. */
export interface Reading {
  readonly level: number;
  readonly trouble: number;
  /** Since the last reading. */
  readonly successes: number;
}

/** The trial of a limit that is being cut. It starts again whenever the load has risen, or the trouble is new. */
export class Trial {
  first?: Reading = undefined;
  private successes = 0;

  /** `before` is the limit to go back to. With evidence, a halving may be other instances taking their share. */
  constructor(
    public before: number,
    private readonly hasEvidence = false,
  ) {}

  showsNoEffect(reading: Reading, limit: number): boolean {
    this.successes += reading.successes;
    if (this.successes < LEAST_SUCCESSES) return false;
    this.successes = 0;
    const { first } = this;
    if (!first || reading.level > first.level || reading.trouble > NEW_TROUBLE * first.trouble) {
      if (first) this.before = limit;
      this.first = reading;
      return false;
    }
    // Whatever the trouble, a limit that keeps falling must end somewhere.
    if (reading.level <= first.level / 4) return true;
    const hasHalved = !this.hasEvidence && reading.level <= first.level / 2;
    return hasHalved && reading.trouble >= UNCHANGED * first.trouble;
  }
}
