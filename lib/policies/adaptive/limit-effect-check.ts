/** The fewest answers that make a round worth comparing. */
const SHORTEST_ROUND = 4;
/** Two rounds whose mean times differ by less than this share are alike. */
const ALIKE = 0.1;
/** How deep a cut must be to show anything: at first, and at most after wrong findings. */
const FIRST_CUT = 0.25;
const DEEPEST_CUT = 1.5;
/** A finding stands once this many rounds have gone well without a limit. */
const PROBATION = 20;

/**
 * Tells a dependency that is slow from one that is busy. Both answer late, but only a busy one gets
 * quicker with fewer calls. This compares rounds of answers as the limit is cut.
 */
export class LimitEffectCheck {
  /** What the limit has lost since it last grew, as a logarithm. */
  private cut = 0;
  private needed = FIRST_CUT;
  private sum = 0;
  private count = 0;
  private lastMean = NaN;
  private roundsFree = 0;
  /** The usual time from before a finding that may yet prove wrong. */
  former?: number = undefined;

  /** Takes the share that the limit has just lost, or gained if negative. */
  resized(cut: number): void {
    this.cut = Math.max(0, this.cut + cut);
  }

  /** Takes an answer under the limit. Returns the dependency's own time, if that is all there is. */
  answered(took: number, limit: number, aim: number): number | undefined {
    this.sum += took;
    if (++this.count < Math.max(SHORTEST_ROUND, limit)) return undefined;
    const mean = this.sum / this.count;
    const alike = Math.abs(mean - this.lastMean) < ALIKE * mean;
    this.sum = this.count = 0;
    this.lastMean = mean;
    // Where the aim can be met, the limit is doing its work, and it wanders.
    if (mean < aim) this.needed = DEEPEST_CUT;
    return alike && this.cut > this.needed ? mean : undefined;
  }

  /** Takes an answer without a limit. Returns whether there is nothing left to prove. */
  passed(load: number): boolean {
    return (this.roundsFree += 1 / load) > PROBATION;
  }

  /** The limit is back. */
  reopen(): void {
    if (this.former !== undefined) this.needed = Math.min(DEEPEST_CUT, 2 * this.needed);
    this.cut = this.roundsFree = 0;
    this.lastMean = NaN;
    this.former = undefined;
  }
}
