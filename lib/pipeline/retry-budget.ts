import type { CoreSettings } from '../options/core.js';

const REFILL_INTERVAL = 10_000;
/** Ten tenths must make one retry, which in floating point they just miss. */
const ROUNDING = 1e-9;

/**
 * A token bucket that keeps retries to a share of the calls. Each call adds a fraction of a token,
 * and each retry takes one. It counts what was spent, and so starts full.
 */
export class RetryBudget {
  private spent = 0;
  private refilledAt = 0;

  earn(budget: CoreSettings['retryBudget']): void {
    if (budget && this.spent > 0) this.spent = Math.max(0, this.spent - budget.ratio);
  }

  /** For an attempt that was paid for, and was then refused or has succeeded. */
  refund(): void {
    this.spent = Math.max(0, this.spent - 1);
  }

  refill(): void {
    this.spent = 0;
  }

  spend(budget: CoreSettings['retryBudget'], now: number): boolean {
    if (!budget) return true;
    const elapsed = Math.max(0, now - this.refilledAt);
    this.spent = Math.max(0, this.spent - elapsed / REFILL_INTERVAL);
    this.refilledAt = now;
    if (this.spent + 1 - ROUNDING > budget.burst) return false;
    this.spent++;
    return true;
  }
}
