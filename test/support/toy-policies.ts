// The two policies that docs/architecture.md builds as its example.
import { flag, orFalse, whole } from '../../lib/options/values.js';
import { isAnswer } from '../../lib/pipeline/result.js';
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

class LastAnswer {
  value: unknown;
}

/** Gives a key's last answer in place of a failure or a refusal. */
export const lastAnswer = definePolicy({
  options: { lastAnswer: { level: 'both', schema: flag(), default: false } },
  enabledBy: 'lastAnswer',
  stage: (inner) => (call, sink) => {
    const last = call.circuit.stateOf(LastAnswer);
    inner(call, {
      settle(result) {
        if (isAnswer(result) && !result.threw) last.value = result.value;
        if (isAnswer(result) || last.value === undefined) return sink.settle(result);
        sink.settle({ outcome: 'ignored', threw: false, value: last.value });
      },
    });
  },
});
