import type { Limits } from './limits.js';
import type { Limit, LimitChange } from '../../pipeline/contracts.js';

const REASONS = {
  lateness: 'calls are nearing their timeout',
  shedding: 'calls are being rejected',
  throttling: 'the dependency asks for fewer calls',
  recovery: 'the dependency has just come back',
};

const rounded = (value: number): number => Number(value.toPrecision(3));

/** The time from a `limited` event to its `unlimited`, as operators see it. */
export class LimitedPeriod {
  refused = 0;

  constructor(
    private readonly limits: Limits,
    private readonly since: number,
  ) {}

  get limit(): Limit {
    const { concurrency, rate } = this.limits;
    return {
      ...(concurrency < Infinity && { concurrency: rounded(concurrency) }),
      ...(rate < Infinity && { rate: rounded(rate * 1000) }),
    };
  }

  beginning(): LimitChange {
    const trigger = this.limits.trigger!;
    return { type: 'limited', trigger, reason: REASONS[trigger], limit: this.limit };
  }

  ending(reason: string, now: number): LimitChange {
    const durationMs = Math.round(now - this.since);
    return { type: 'unlimited', reason, durationMs, refused: this.refused };
  }
}
