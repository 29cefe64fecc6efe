// Does sending less help? A limit is of use only where it does, and every limit asks that here.
//
// For live calls it looks first, since a limit that is tried in vain loses calls. Requests come
// unevenly, so if load is the cause, the rejected calls stand out: they met more calls in flight, or
// came sooner after the last. One tenant's 429s and one node's errors do not.
//
// A job's load hardly varies by itself, and looking can mislead. So every limit is also a trial: if
// the trouble is no less at half the load, the limit is of no use.
import type { SentCall } from './traffic.js';

/** In standard deviations. The test is repeated at each rejection, so less would be met by chance. */
const SIGNIFICANT = 3.5;
const LEAST_CALLS = 20;
/** With fewer calls, an effect that is shared with other instances would never show. */
const MEMORY = 1000;
/** So many calls with no rejection end a look. With more, a tenant that comes and goes would pass for load. */
const CALM_CALLS = 30;
/** A call that follows this much sooner than usual is part of one caller's burst, and says nothing new. */
const BURST = 1 / 20;
/** At half the load, trouble that is due to load falls well below this share of what it was. */
const UNCHANGED = 0.75;
/** With fewer successes since it last judged, a limit may still be on its way to the right value. */
const LEAST_SUCCESSES = 4;

/** Sums for comparing the rejected calls with all calls, by one measure of load. */
class Measure {
  private sum = 0;
  private squares = 0;
  private ofRejected = 0;

  constructor(private readonly read: (call: SentCall) => number) {}

  sent(call: SentCall): void {
    const value = this.read(call);
    this.sum += value;
    this.squares += value ** 2;
  }

  /** Returns by how many standard deviations the rejected calls stand higher than chance would have it. */
  rejected(call: SentCall, calls: number, rejections: number): number {
    this.ofRejected += this.read(call);
    const mean = this.sum / calls;
    const variance = (this.squares / calls - mean ** 2) * rejections * (1 - rejections / calls);
    return variance > 1e-6 ? (this.ofRejected - rejections * mean) / Math.sqrt(variance) : 0;
  }

  halve(): void {
    this.sum /= 2;
    this.squares /= 2;
    this.ofRejected /= 2;
  }
}

/** Roots, so that no single call with an extreme value decides. */
const crowding = ({ load }: SentCall): number => Math.sqrt(load);
const haste = ({ gapMs }: SentCall): number => -Math.sqrt(gapMs);

/** The look, at the live calls that are sent after one has been rejected. */
export class Observation {
  private readonly seen = new WeakSet<SentCall>();
  private readonly measures = [new Measure(crowding), new Measure(haste)];
  private calls = 0;
  private rejections = 0;
  private calmCalls = 0;
  private meanGapMs = 0;
  /** The recent share of calls that were a job's. */
  private jobShare = 0;

  get isOver(): boolean {
    return this.calmCalls > CALM_CALLS;
  }

  sent(call: SentCall): void {
    this.jobShare += (Number(call.background) - this.jobShare) / LEAST_CALLS;
    if (call.background) return;
    this.meanGapMs += (call.gapMs - this.meanGapMs) / Math.min(this.calls + 1, 50);
    if (call.gapMs <= BURST * this.meanGapMs) return;
    if (++this.calls > MEMORY) this.halve();
    this.calmCalls++;
    this.seen.add(call);
    for (const measure of this.measures) measure.sent(call);
  }

  /** Returns whether rejections follow the load of live calls. A job gives way before they have to. */
  rejected(call: SentCall): boolean {
    this.calmCalls = 0;
    if (!this.seen.has(call)) return false;
    const rejections = ++this.rejections;
    const scores = this.measures.map((measure) => measure.rejected(call, this.calls, rejections));
    return this.calls >= LEAST_CALLS && this.jobShare < 0.2 && Math.max(...scores) > SIGNIFICANT;
  }

  private halve(): void {
    this.calls /= 2;
    this.rejections /= 2;
    for (const measure of this.measures) measure.halve();
  }
}

/** How much trouble there was at some level of load. The trouble is a time, or a share of failures. */
export interface Reading {
  readonly level: number;
  readonly trouble: number;
  /** Since the last reading. */
  readonly successes: number;
}

/** The trial of a limit that is being cut, for as long as the trouble lasts. */
export class Trial {
  first?: Reading = undefined;
  private successes = 0;

  /** `before` is the limit to go back to. */
  constructor(readonly before: number) {}

  showsNoEffect(reading: Reading): boolean {
    this.successes += reading.successes;
    if (this.successes < LEAST_SUCCESSES) return false;
    this.successes = 0;
    const first = (this.first ??= reading);
    const cutTo = reading.level / first.level;
    // Whatever the trouble, a limit that keeps falling must end somewhere.
    const enough = Math.min(UNCHANGED, 3 * cutTo);
    return (
      reading !== first && !(cutTo > 1 / 2) && reading.trouble >= (enough || 0) * first.trouble
    );
  }
}
