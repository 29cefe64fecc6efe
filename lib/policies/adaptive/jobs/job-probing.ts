import type { Call, CircuitContext } from '../../../pipeline/contracts.js';

/** A job goes on within this share of an outage's length after its end. */
const LATENESS = 0.09;
/** In a young outage, probes that are closer together than this would gain the job nothing. */
const YOUNG_GAP_MS = 500;
/** The length of outage that a job's retries are made to last for. */
const LONGEST_OUTAGE_MS = 600_000;

/**
 * How often to probe while calls are waiting. Refused requests show by their number what an outage
 * costs, but a waiting job asks only once, and loses time instead. Each failed probe uses up one of
 * a waiter's attempts, so a job that has few left probes less often.
 */
export class JobProbing {
  /** Of the last probe, or nothing if it could not be retried at all. */
  private attemptsLeft?: number = undefined;

  constructor(private readonly circuit: CircuitContext) {}

  probeSent(call: Call): void {
    const allowed = call.attemptsAllowed;
    this.attemptsLeft = allowed > 1 ? allowed - call.attempts - 1 : undefined;
  }

  longestGap(outageMs: number): number {
    const size = this.circuit.queue?.waiters ?? 0;
    if (size === 0 && this.attemptsLeft === undefined) return Infinity;
    // Gaps of a share f of the age take ln(later age / age) / f probes to get there.
    const probesLeft = (size + 1) * Math.max(0.5, this.attemptsLeft ?? Infinity);
    const affordable = Math.log(LONGEST_OUTAGE_MS / Math.max(outageMs, YOUNG_GAP_MS)) / probesLeft;
    const young = Math.min(YOUNG_GAP_MS, outageMs / 2);
    return Math.max(young, outageMs * Math.max(LATENESS, Math.min(1, affordable)));
  }
}
