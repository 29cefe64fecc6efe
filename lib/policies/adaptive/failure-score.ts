import type { SendOrder } from '../../breaker/send-order.js';

/** Fewer failures together happen by chance even where they are rare. */
export const LEAST_TO_OPEN = 4;
/** The threshold rises by this, times the usual share of failures, which is at most a half. */
const ALLOWANCE = 24;
/** The calls over which that share is averaged. */
const MEMORY = 100;

const thresholdFor = (usualShare: number): number =>
  LEAST_TO_OPEN + Math.floor(ALLOWANCE * usualShare);

/**
 * Says when to open, by a CUSUM: the score rises by one with a failure, falls by one with a success,
 * and never goes below zero. So it grows only while more than half of the calls fail. Where
 * failures are usual, it must get higher before the circuit opens.
 */
export class FailureScore {
  private value = 0;
  /** The share of calls that lowered the score. Unlike the share that failed, no outage raises it. */
  private usualFailures = 0;

  get isRaised(): boolean {
    return this.value > 0;
  }

  get tooHigh(): boolean {
    return this.value >= thresholdFor(this.usualFailures);
  }

  /** Whether failures are as dense in the order of sending, which in a batch they may not be. */
  isConfirmed(order: SendOrder, position: number, sent: number): boolean {
    const lead = order.leadAt(position);
    const usualShare = Math.min(0.5, order.shareAround(position, MEMORY, sent, lead));
    if (lead >= thresholdFor(Math.max(this.usualFailures, usualShare))) return true;
    this.value = Math.min(this.value, thresholdFor(this.usualFailures));
    return false;
  }

  record(failed: boolean): void {
    this.usualFailures += (Number(!failed && this.value > 0) - this.usualFailures) / MEMORY;
    this.value = Math.max(0, this.value + (failed ? 1 : -1));
  }

  /** How usual failures are stays known. */
  reset(): void {
    this.value = 0;
  }
}
