import type { Call, Sink } from './contracts.js';

/**
 * For a stage that holds a call: runs `then` in the caller's context after `ms`, or at once if a
 * shutdown leaves no time for the rest. A cancellation that ends the pause goes to `sink`.
 */
export function pause(call: Call, sink: Sink, ms: number, then: (cutShort: boolean) => void): void {
  const { shutdown } = call.circuit.runtime;
  const endsAt = performance.now() + ms;
  const onShutdown = (): void => {
    if (endsAt <= shutdown.deadlineFor(call)) return;
    shutdown.drop(call.circuit);
    end(true);
  };
  /** Returns whether it was still going on. */
  const stop = (): boolean => {
    clearTimeout(timer);
    return shutdown.listeners.delete(onShutdown);
  };
  const end = call.bind((cutShort: boolean) => stop() && then(cutShort));
  const timer = setTimeout(end, ms, false);
  shutdown.listeners.add(onShutdown);
  call.track({ cancel: () => stop() && call.passOnCancellation(sink) });
}
