import type { CircuitContext, Limit } from '../../pipeline/contracts.js';
import type { ConcurrencyEstimator } from './concurrency-estimator.js';
import type { RateEstimator } from './rate-estimator.js';
import { IDLE_MS } from './traffic.js';

const REASONS = {
  lateness: 'calls are piling up, as they are not being answered in time',
  shedding: 'the dependency is rejecting calls',
  throttling: 'the dependency asks for fewer calls',
};

/** A job is limited as soon as answers slow down, long before any timeout. */
const JOB_QUEUES = 'answers get slower with more calls at once';

const rounded = (value: number): number => Number(value.toPrecision(3));

/** Tells operators when a limit holds calls back, and when it no longer does. */
export class LimitReport {
  private period?: { readonly since: number; heldAt: number; refused: number } = undefined;

  constructor(
    private readonly circuit: CircuitContext,
    private readonly slots: ConcurrencyEstimator,
    private readonly rate: RateEstimator,
  ) {}

  get isOn(): boolean {
    return this.period !== undefined;
  }

  get limit(): Limit {
    const { trigger, limit: slots } = this.slots;
    const { limit: rate } = this.rate;
    return {
      ...(trigger && { concurrency: slots < 1 ? rounded(slots) : Math.floor(slots) }),
      ...(rate < Infinity && { rate: rounded(rate * 1000) }),
    };
  }

  /** Slow start is no limit, and says nothing about the dependency. */
  private get trigger(): keyof typeof REASONS | undefined {
    return this.rate.limit < Infinity ? 'throttling' : this.slots.trigger;
  }

  heldBack(isRefused: boolean, now: number): void {
    this.begin(now);
    if (!this.period) return;
    this.period.heldAt = now;
    if (isRefused) this.period.refused++;
  }

  begin(now: number): void {
    const trigger = !this.period && this.circuit.breaker.closed && this.trigger;
    if (!trigger) return;
    this.period = { since: now, heldAt: now, refused: 0 };
    const reason = trigger === 'lateness' && !this.slots.confirmed ? JOB_QUEUES : REASONS[trigger];
    this.circuit.report({ type: 'limited', trigger, reason, limit: this.limit });
  }

  /** For when live calls are not limited. What a job has learned is kept, but no longer shown. */
  reviewJob(isAtWork: boolean, now: number): void {
    const holdsCalls = this.circuit.queue?.waiters || now <= this.period!.heldAt + IDLE_MS;
    if (!(this.trigger && isAtWork && holdsCalls)) this.end('the limit is no longer needed');
  }

  end(reason: string): void {
    const { period } = this;
    this.period = undefined;
    if (!period) return;
    const durationMs = Math.max(0, Math.round(performance.now() - period.since));
    this.circuit.report({ type: 'unlimited', reason, durationMs, refused: period.refused });
  }
}
