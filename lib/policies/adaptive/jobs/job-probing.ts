import { retryAfterOf } from '../../../classify/retry-hints.js';
import type { Call, CircuitContext } from '../../../pipeline/contracts.js';
import { waitLeft } from '../../max-wait/index.js';
import { WaitQueue } from '../../max-wait/wait-queue.js';
import { attemptsAllowed } from '../../retry.js';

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
    const allowed = attemptsAllowed(call);
    this.attemptsLeft = allowed > 1 ? allowed - call.attempts - 1 : undefined;
  }

  /**
   * The first in line is always the probe, and would use up its attempts early in a long outage. So
   * a call that has failed stands aside, for twice as long with each attempt that it has used. That
   * is never longer than the outage has lasted, so that a short one is soon seen to be over.
   */
  standAsideFor(call: Call, now: number): number {
    const { breaker, settings } = this.circuit;
    const { incident } = breaker.phaseAt(now);
    if (!incident || settings.openDuration !== 'auto' || retryAfterOf(call.lastError) > 0) return 0;
    const span = Math.min(LONGEST_OUTAGE_MS, call.waitedMs + waitLeft(call));
    const attemptsLeft = attemptsAllowed(call) - call.attempts;
    return Math.min(span / 2 ** attemptsLeft, now - incident.startedAt);
  }

  longestGap(outageMs: number): number {
    const { size } = this.circuit.stateOf(WaitQueue);
    if (size === 0 && this.attemptsLeft === undefined) return Infinity;
    // Gaps of a share f of the age take ln(later age / age) / f probes to get there.
    const probesLeft = (size + 1) * Math.max(0.5, this.attemptsLeft ?? Infinity);
    const affordable = Math.log(LONGEST_OUTAGE_MS / Math.max(outageMs, YOUNG_GAP_MS)) / probesLeft;
    const young = Math.min(YOUNG_GAP_MS, outageMs / 2);
    return Math.max(young, outageMs * Math.max(LATENESS, Math.min(1, affordable)));
  }
}
