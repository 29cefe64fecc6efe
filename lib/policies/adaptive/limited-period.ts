import type { LimitTrigger } from '../../breaker/state.js';
import type { Limit, LimitChange } from '../../pipeline/contracts.js';

const REASONS = {
  lateness: 'calls are nearing their timeout',
  shedding: 'calls are being rejected',
  throttling: 'the dependency asks for fewer calls',
  recovery: 'the dependency has just come back',
};

/** A job is limited as soon as answers slow down, long before any timeout. */
const JOB_QUEUES = 'answers get slower with more calls at once';

const rounded = (value: number): number => Number(value.toPrecision(3));

/** `rate` is in calls a millisecond. */
export const limitOf = (concurrency: number, rate: number): Limit => ({
  ...(concurrency < Infinity && { concurrency: rounded(concurrency) }),
  ...(rate < Infinity && { rate: rounded(rate * 1000) }),
});

/** The time from a `limited` event to its `unlimited`, as operators see it. */
export class LimitedPeriod {
  refused = 0;

  constructor(private readonly since: number) {}

  beginning(trigger: LimitTrigger, limit: Limit, ofJob: boolean): LimitChange {
    const reason = ofJob && trigger === 'lateness' ? JOB_QUEUES : REASONS[trigger];
    return { type: 'limited', trigger, reason, limit };
  }

  ending(reason: string, now: number): LimitChange {
    const durationMs = Math.round(now - this.since);
    return { type: 'unlimited', reason, durationMs, refused: this.refused };
  }
}
