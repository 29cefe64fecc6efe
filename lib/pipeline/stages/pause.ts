import { unwatch, watch } from '../abort-watch.js';
import type { Call } from '../contracts.js';

/**
 * Runs `then` in the caller's context after `ms`, or early if the app begins to shut down. Returns
 * a function that calls it off, as cancelling the call does.
 */
export function pause(call: Call, ms: number, then: () => void): () => void {
  const { closing } = call.circuit.runtime;
  const stop = (): void => {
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
  call.track({ cancel: stop });
  return stop;
}
