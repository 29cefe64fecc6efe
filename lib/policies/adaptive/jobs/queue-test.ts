import type { SentCall } from '../traffic.js';
import type { Finding } from './finding.js';

/** The answers that make a round. Fewer may all be slow by chance. */
const SAMPLES = 8;
const RECENT_ANSWERS = 16;
/** A queue is too long once it takes this share of a call's time. Less would leave workers idle. */
const SHARE_OF_CALL = 2 / 3;
const SHARE_BESIDE_OTHERS = 1 / 2;
/** Shorter delays are the noise of networks and of our own event loop. */
const NOISE_MS = 25;
/** Slow start sees a queue a round late, when it has doubled, so this share of a timeout is safe. */
const SHARE_OF_TIMEOUT = 0.2;

interface Sample {
  readonly ms: number;
  readonly load: number;
}

/**
 * Finds a standing queue at the dependency, as CoDel does: some calls are slow by themselves, but
 * only a queue delays even the quickest call of a round. The delay is measured from the quickest
 * answer that has been seen.
 */
export class QueueTest {
  meanMs = 0;
  /** Whether calls that cannot wait stand in the same queue. */
  shared = false;
  private baseMs = Infinity;
  /** Calls up to this number were sent before the present round. */
  private roundAfter = 0;
  private samples = 0;
  private quickest?: Sample = undefined;
  /** The round in which the present queue was first seen. */
  private firstSeen?: Sample = undefined;

  /** Takes a success, and gives a finding if that ends a round. `sent` counts all calls so far. */
  answered(call: SentCall, ms: number, sent: number): Finding | undefined {
    this.meanMs += (ms - this.meanMs) / (this.meanMs === 0 ? 1 : RECENT_ANSWERS);
    if (call.serial <= this.roundAfter) return undefined;
    if (!this.quickest || ms < this.quickest.ms) this.quickest = { ms, load: call.load };
    if (++this.samples < SAMPLES) return undefined;
    const { quickest } = this;
    this.roundAfter = sent;
    this.samples = 0;
    this.quickest = undefined;
    return this.judge(quickest, call.timeoutMs);
  }

  /** Whether an answer has come too near its timeout to make the window any larger. */
  isLate(ms: number, timeoutMs: number): boolean {
    return (
      this.baseMs < timeoutMs && ms - this.baseMs > SHARE_OF_TIMEOUT * (timeoutMs - this.baseMs)
    );
  }

  private judge(round: Sample, timeoutMs: number): Finding {
    const baseMs = (this.baseMs = Math.min(this.baseMs, round.ms));
    const allowedMs = Math.min(
      Math.max(
        NOISE_MS,
        (this.shared ? SHARE_BESIDE_OTHERS : SHARE_OF_CALL) * Math.max(this.meanMs, round.ms),
      ),
      SHARE_OF_TIMEOUT * (timeoutMs - baseMs),
    );
    if (round.ms - baseMs <= allowedMs || (round.load === 1 && !this.firstSeen)) {
      this.firstSeen = undefined;
      return { is: 'clear' };
    }
    const { firstSeen } = this;
    if (firstSeen && isNoQuicker(round, firstSeen)) {
      this.baseMs = round.ms;
      this.firstSeen = undefined;
      return { is: 'unrelated' };
    }
    this.firstSeen ??= round;
    // By Little's law, a saturated dependency's answer time is in proportion to its load.
    const share = (baseMs + allowedMs / 2) / round.ms;
    return { is: 'overloaded', load: round.load * Math.min(0.8, Math.max(0.5, share)) };
  }
}

/** Whether a load that is at least halved has gained under half of what it would in a queue. */
function isNoQuicker(round: Sample, before: Sample): boolean {
  const share = round.load / before.load;
  return share <= 0.5 && round.ms >= (before.ms * (1 + share)) / 2 - 1;
}
