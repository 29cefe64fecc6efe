import type { Attempt, Limiter, PipelineCircuit, Refusal } from '../contracts.js';
import { type Place, Queue } from '../queue.js';

/** The most of its quota that a call gives up to make sure, as a share of `per`. */
const MAX_MARGIN = 0.1;

interface Sent {
  readonly at: number;
  /** The dependency has counted it by the time that it answers. */
  answeredAt: number;
}

/** Remembers the attempts of the last span, which unlike a bucket allows no span more. */
export class RateLimit implements Limiter {
  private readonly sent = new Queue<Sent>();
  private readonly unanswered = new Map<Attempt, Place<Sent>>();
  private lastSentAt = -Infinity;

  constructor(private readonly circuit: PipelineCircuit) {}

  get busy(): boolean {
    const { rateLimit } = this.circuit.settings;
    return rateLimit !== false && performance.now() < this.lastSentAt + rateLimit.per;
  }

  acquire(attempt: Attempt, now: number): Refusal | undefined {
    const { rateLimit, enforce, maxWait } = this.circuit.settings;
    if (!rateLimit || !enforce) return undefined;
    const { limit, per } = rateLimit;
    // A call that can wait does so until the dependency's span is over too, wherever that began.
    const margin = (attempt.call.options.maxWait ?? maxWait) ? per * MAX_MARGIN : 0;
    const { sent } = this;
    while (sent.first) {
      const { at, answeredAt } = sent.first.item;
      const left = Math.min(answeredAt, at + margin) + per - now;
      if (left <= 0) sent.remove(sent.first);
      else if (sent.size < limit) break;
      else return { reason: 'rate-limit', retryAfterMs: Math.ceil(left) };
    }
    this.unanswered.set(attempt, sent.push({ at: now, answeredAt: Infinity }));
    this.lastSentAt = now;
    return undefined;
  }

  settle(attempt: Attempt): void {
    const place = this.unanswered.get(attempt);
    this.unanswered.delete(attempt);
    if (attempt.startedAt === undefined) this.sent.remove(place);
    else if (place) place.item.answeredAt = performance.now();
  }
}
