import type { OptionDefinitions } from '../options/definition.js';
import { duration, fields, orFalse, whole } from '../options/values.js';
import type { Attempt, CircuitContext, Limiter, Permit, Refusal } from '../pipeline/contracts.js';
import { LinkedQueue } from '../pipeline/linked-queue.js';
import { definePolicy, type PolicyState } from './policy.js';

/**
 * Network delay can bunch requests together, so calls that can wait keep a margin of up to this
 * share of the window. More would waste quota, and less would meet 429s.
 */
const MAX_MARGIN = 0.1;

const options = {
  rateLimit: {
    level: 'circuit',
    schema: orFalse(fields({ limit: whole(1), per: duration() })),
    default: false,
  },
} as const satisfies OptionDefinitions;

interface Sent {
  readonly at: number;
  /** The dependency has counted it by the time that it answers. */
  answeredAt: number;
}

/** A sliding-window log. A token bucket would allow twice the limit across the edge of a window. */
class RateLimiter implements Limiter, PolicyState {
  private readonly sent = new LinkedQueue<Sent>();
  private lastSentAt = -Infinity;

  constructor(private readonly circuit: CircuitContext<typeof options>) {}

  get busy(): boolean {
    const { rateLimit } = this.circuit.settings;
    return rateLimit !== false && performance.now() < this.lastSentAt + rateLimit.per;
  }

  acquire({ call }: Attempt, now: number): Permit | Refusal {
    const { rateLimit } = this.circuit.settings;
    if (!rateLimit) return {};
    const { limit, per } = rateLimit;
    const margin = call.canWait ? per * MAX_MARGIN : 0;
    const { sent } = this;
    while (sent.first) {
      const { at, answeredAt } = sent.first.item;
      const left = Math.min(answeredAt, at + margin) + per - now;
      if (left <= 0) sent.remove(sent.first);
      else if (sent.size < limit) break;
      else return { reason: 'rate-limit', retryAfterMs: Math.ceil(left) };
    }
    const entry = sent.push({ at: now, answeredAt: Infinity });
    this.lastSentAt = now;
    return {
      record: () => (entry.item.answeredAt = performance.now()),
      refund: () => sent.remove(entry),
    };
  }
}

export const rateLimit = definePolicy({ options, enabledBy: 'rateLimit', limiter: RateLimiter });
