import type { Outcome } from '../../options/options.js';
import type { Attempt, Permit } from '../../pipeline/contracts.js';
import type { JobPacer } from './jobs/job-pacer.js';
import type { SentCall } from './traffic.js';

interface Issuer {
  ended(permit: AdaptivePermit, outcome: Outcome, error: unknown): void;
}

export class AdaptivePermit implements Permit {
  private recorded = false;

  constructor(
    private readonly issuer: Issuer,
    readonly attempt: Attempt,
    readonly sent: SentCall,
    /** The job that it belongs to, if it can wait. */
    readonly job?: JobPacer,
  ) {}

  /** The length of a stream says nothing of a queue, so its first item ends it here. */
  firstItem(): void {
    this.record('success', undefined);
  }

  refund(): void {
    this.record('ignored', undefined);
  }

  record(outcome: Outcome, error: unknown): void {
    if (this.recorded) return;
    this.recorded = true;
    this.issuer.ended(this, outcome, error);
  }
}
