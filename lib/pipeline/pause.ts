import { unwatch, watch } from './abort-watch.js';
import type { Call, Sink } from './contracts.js';

/**
 * For a stage that holds a call: runs `then` in the caller's context after `ms`, or early if the
 * app begins to shut down. A deadline that ends the pause goes to `sink`. Returns a function that
 * calls it off.
 */
export function pause(call: Call, sink: Sink, ms: number, then: () => void): () => void {
  const { closing } = call.circuit.runtime;
  let paused = true;
  const stop = (): void => {
    paused = false;
    clearTimeout(timer);
    unwatch(closing, shutdown);
  };
  const end = call.bind(() => {
    stop();
    then();
  });
  const shutdown = { cancel: end };
  const timer = setTimeout(end, ms);
  watch(closing, shutdown);
  call.track({
    cancel() {
      if (!paused) return;
      stop();
      call.passOnDeadline(sink);
    },
  });
  return stop;
}
