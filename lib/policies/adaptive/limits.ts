import type { LimitTrigger } from '../../breaker/state.js';
import type { FailureKind } from '../../classify/classify.js';
import { ConcurrencyEstimator } from './concurrency-estimator.js';
import { RateEstimator } from './rate-estimator.js';
import type { SentCall, Traffic } from './traffic.js';

/** A key's two estimators, and which of them hears of what. It is made at the first trouble or job. */
export class Limits {
  readonly slots: ConcurrencyEstimator;
  readonly rate: RateEstimator;
  /** When live calls last piled up. */
  piledUpAt = -Infinity;

  constructor(traffic: Traffic) {
    this.slots = new ConcurrencyEstimator(traffic);
    this.rate = new RateEstimator(traffic);
  }

  /** Whether live calls keep to a limit. */
  get confirmed(): boolean {
    return this.slots.confirmed || this.rate.confirmed;
  }

  /** Why there is a limit. Slow start is none, and says nothing about the dependency. */
  get trigger(): LimitTrigger | undefined {
    return this.rate.limit < Infinity ? 'throttling' : this.slots.trigger;
  }

  /** Probes are spaced out, and most of them fail, which says nothing about calls in flight. */
  sent(call: SentCall, inOutage: boolean): void {
    if (!inOutage) this.slots.sent(call);
    this.rate.sent(call);
  }

  /** An error that no rule knows may be a caller's own, so only a job slows down for it. */
  failed(call: SentCall, kind: FailureKind, inOutage: boolean, now: number): void {
    if (kind === 'throttled') this.rate.rejected(call, now);
    else if (!inOutage && (call.background || kind === 'failure')) this.slots.rejected(call, now);
  }

  review(now: number): void {
    this.slots.review(now);
    this.rate.review(now);
  }
}
