import type { Limit, LimitChange } from '../../pipeline/contracts.js';
import type { Limits } from './limits.js';

const REASONS = {
  lateness: 'calls are piling up, as they are not being answered in time',
  shedding: 'the dependency is rejecting calls',
  throttling: 'the dependency asks for fewer calls',
};

/** A job is limited as soon as answers slow down, long before any timeout. */
const JOB_QUEUES = 'answers get slower with more calls at once';

const rounded = (value: number): number => Number(value.toPrecision(3));

export const limitOf = ({ slots, rate }: Limits): Limit => ({
  ...(slots.trigger && {
    concurrency: slots.limit < 1 ? rounded(slots.limit) : Math.floor(slots.limit),
  }),
  ...(rate.limit < Infinity && { rate: rounded(rate.limit * 1000) }),
});

/** The time from a `limited` event to its `unlimited`, as operators see it. */
export class LimitedPeriod {
  refused = 0;
  /** When the limit last held a call back. */
  heldAt: number;

  constructor(private readonly since: number) {
    this.heldAt = since;
  }

  beginning(limits: Limits): LimitChange {
    const trigger = limits.trigger as keyof typeof REASONS;
    const reason = trigger === 'lateness' && !limits.confirmed ? JOB_QUEUES : REASONS[trigger];
    return { type: 'limited', trigger, reason, limit: limitOf(limits) };
  }

  ending(reason: string, now: number): LimitChange {
    const durationMs = Math.round(now - this.since);
    return { type: 'unlimited', reason, durationMs, refused: this.refused };
  }
}
