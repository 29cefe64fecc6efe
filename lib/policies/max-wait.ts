import type { OptionDefinitions } from '../options/definition.js';
import { duration, orFalse } from '../options/values.js';
import { definePolicy } from './policy.js';

const options = {
  maxWait: { level: 'both', schema: orFalse(duration(0, ', or false')), default: false },
} as const satisfies OptionDefinitions;

/** Makes a call one of the background, which the queue holds for up to `maxWait` over all its tries. */
export const maxWait = definePolicy({
  options,
  enabledBy: 'maxWait',
  stage: (inner) => (call, sink) => {
    call.waitLeft = call.options.maxWait as number;
    call.background = call.waitLeft > 0;
    if (call.background) call.circuit.expectWaiters();
    call.cameInShutdown = call.background && call.circuit.runtime.shutdown.begun;
    inner(call, sink);
  },
});
