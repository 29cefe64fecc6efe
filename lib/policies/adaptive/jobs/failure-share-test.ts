import type { Finding } from './finding.js';

/** Fewer calls in a round would leave its share of failures to chance. */
const ROUND_CALLS = 100;
/** A share this much above the usual one is waste that is worth a smaller window. */
const TOLERATED = 0.05;
/** The window is cut this far before the failures are put down to something else. */
const DEEPEST_CUT = 0.75;

/**
 * Finds an overload that fails only a part of the calls. That happens where a rejection takes about
 * as long as an answer, so that rejected calls fill the window's extra slots. When a round has more
 * failures than usual, the window is cut as an experiment. If they go on, they are the new usual.
 */
export class FailureShareTest {
  private usual = 0;
  /** Calls up to this number were sent before the present round. */
  private roundAfter = 0;
  private calls = 0;
  private failures = 0;
  /** The round in which the extra failures were first seen. */
  private firstSeen?: { share: number; load: number } = undefined;

  /** Gives a finding if this call ends a round. `sent` counts all calls so far. */
  ended(serial: number, failed: boolean, load: number, sent: number): Finding | undefined {
    if (serial <= this.roundAfter) return undefined;
    this.failures += Number(failed);
    // Quick errors come first, so a round must outlast the calls that were in flight with them.
    if (++this.calls < Math.max(ROUND_CALLS, 2 * load)) return undefined;
    const share = this.failures / this.calls;
    this.startRound(sent);
    return this.judge(share, load);
  }

  /** Gives up an experiment that something else has overtaken. */
  startOver(sent: number): void {
    this.firstSeen = undefined;
    this.startRound(sent);
  }

  private startRound(sent: number): void {
    this.roundAfter = sent;
    this.calls = this.failures = 0;
  }

  private judge(share: number, load: number): Finding {
    const { usual, firstSeen } = this;
    const chance = 2 * Math.sqrt(Math.max(usual, TOLERATED) / ROUND_CALLS);
    if (share <= usual + TOLERATED + chance) {
      if (share < usual) this.usual += (share - usual) / 10;
      this.firstSeen = undefined;
      return { is: 'clear' };
    }
    const wasCut = firstSeen && (load <= DEEPEST_CUT * firstSeen.load || load <= 1);
    if (wasCut && share - usual > (firstSeen.share - usual) / 2) {
      this.usual = (share + firstSeen.share) / 2;
      this.firstSeen = undefined;
      return { is: 'unrelated' };
    }
    this.firstSeen ??= { share, load };
    return { is: 'overloaded', load: load * Math.min(0.85, 1 - (share - usual)) };
  }
}
