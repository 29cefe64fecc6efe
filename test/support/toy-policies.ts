// A small resource and a small stage, which docs/architecture.md points to as examples of a policy.
import { flag, orFalse, whole } from '../../lib/options/values.js';
import { definePolicy } from '../../lib/policies/policy.js';

class CallCounter {
  private used = 0;

  constructor(private readonly circuit) {}

  roomFor(): any {
    return this.used < this.circuit.settings.maxCalls ? undefined : { reason: 'rate-limit' };
  }

  take() {
    this.used++;
    return { refund: () => this.used-- };
  }

  snapshot(): any {
    return { callsLeft: this.circuit.settings.maxCalls - this.used };
  }
}

/** Lets each key make so many calls, ever. */
export const maxCalls = definePolicy({
  options: { maxCalls: { level: 'circuit', schema: orFalse(whole(1)), default: false } },
  enabledBy: 'maxCalls',
  resource: CallCounter,
});

class Timings {
  longestMs = 0;

  snapshot(): any {
    return { longestMs: this.longestMs };
  }
}

/** Shows the longest time that a caller of each key has waited for a result. */
export const timed = definePolicy({
  options: { timed: { level: 'both', schema: flag(), default: false } },
  enabledBy: 'timed',
  stage: (inner) => (call, sink) => {
    const timings = call.circuit.stateOf(Timings);
    const startedAt = performance.now();
    inner(call, {
      settle(result) {
        timings.longestMs = Math.max(timings.longestMs, performance.now() - startedAt);
        sink.settle(result);
      },
    });
  },
});
