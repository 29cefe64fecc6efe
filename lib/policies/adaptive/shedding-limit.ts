import { AimdLimit } from './aimd-limit.js';
import type { SentCall, Traffic } from './traffic.js';

/** A quick error may be anything, so it takes more of them than of 429s. */
const EVIDENCE = 9;
/** Up to this share of calls may fail quickly by chance, and a limit would only lose good ones. */
const TOLERATED = 0.15;

/** A limit on calls in flight, for a dependency that turns calls away with a quick error. */
export class SheddingLimit extends AimdLimit {
  constructor() {
    super(EVIDENCE, TOLERATED);
  }

  /** A slow failure, which suggests that the quick ones are chance. */
  doubt(): void {
    this.evidence = Math.max(0, this.evidence - 1);
  }

  /** The load that was carried: by Little's law, or as successes met it, if calls come in bursts. */
  protected startAt(accepted: number, { gapMs, latencyMs, load }: Traffic, call: SentCall): number {
    return Math.min(call.load, Math.max((accepted * latencyMs) / gapMs, load - 1));
  }
}
