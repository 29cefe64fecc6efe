import { defer, lastValueFrom } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { boom, outcomeOf } from '../support/calls.js';

const failing = () => Promise.reject(boom);

const SHAPES = {
  promise: (circuit, options) => circuit.execute(failing, options),
  Observable: (circuit, options) => lastValueFrom(circuit.execute$(() => defer(failing), options)),
  stream: (circuit, options) => circuit.stream(failing, options).next(),
};

function watchUnhandledRejections() {
  const reasons: unknown[] = [];
  const listener = (reason) => void reasons.push(reason);
  process.on('unhandledRejection', listener);
  onTestFinished(() => void process.off('unhandledRejection', listener));
  return reasons;
}

describe.each(Object.keys(SHAPES))('a %s whose fallback rejects', (shape) => {
  describe.each(['a failure', 'a refusal'])('in place of %s', (cause) => {
    test.each(['a listener', 'fallbackIf', 'the fallback'])(
      'leaves no unhandled rejection when %s aborts the call',
      async (aborter) => {
        const unhandled = watchUnhandledRejections();
        const { registry } = await boot({ circuits: { dep: {} } });
        const circuit = registry.get('dep');
        if (cause === 'a refusal') circuit.forceOpen();
        const caller = new AbortController();
        const abortFrom = (place) => place === aborter && caller.abort('gone');
        registry.on('fallback', () => abortFrom('a listener'));

        const call = SHAPES[shape](circuit, {
          signal: caller.signal,
          fallbackIf: () => (abortFrom('fallbackIf'), true),
          fallback: () => (abortFrom('the fallback'), Promise.reject(new Error('no spare'))),
        });
        const outcome = await outcomeOf(call);
        await new Promise((resolve) => setImmediate(resolve));
        expect([outcome, unhandled]).toEqual(['gone', []]);
      },
    );
  });
});
