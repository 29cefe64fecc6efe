import { follow } from '../pipeline/abort-watch.js';

/** A controller that also aborts when `signal` does. */
export function controllerFollowing(signal: AbortSignal | null | undefined): AbortController {
  const controller = new AbortController();
  if (signal) follow(signal, controller);
  return controller;
}

/** Both clients accept a polyfill's signal, which older SDKs pass. A circuit does not. */
export const nativeSignal = (signal: AbortSignal | null | undefined): AbortSignal | undefined =>
  !signal || (signal as unknown) instanceof AbortSignal
    ? (signal ?? undefined)
    : controllerFollowing(signal).signal;
