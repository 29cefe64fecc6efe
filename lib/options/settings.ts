import type { ParsedOptions } from './schema.js';
import { invalid } from './values.js';

type WithoutDefault = 'classifyError' | 'classifyResult' | 'timeout';

/** Everything that a circuit goes by, with the defaults filled in. */
export type Settings = Readonly<
  Required<Omit<ParsedOptions, WithoutDefault>> & Pick<ParsedOptions, WithoutDefault>
>;

/** Later layers win, but `undefined` means not set. */
export const merge = (...layers: ParsedOptions[]): ParsedOptions =>
  Object.fromEntries(
    layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined),
  );

/** An adaptive circuit has a rule and a wait of its own, unless the user names others. */
export const opensOnDebt = (settings: Settings): boolean =>
  settings.adaptive && !settings.failureThreshold && !settings.failureRateThreshold;

export const waitsAdaptively = ({ adaptive, openDuration = 'auto' }: ParsedOptions): boolean =>
  adaptive === true && openDuration === 'auto';

export function resolveSettings(chosen: ParsedOptions, place: string): Settings {
  const namesRule = Boolean(chosen.failureThreshold || chosen.failureRateThreshold);
  const classic = !namesRule && !chosen.adaptive;
  const window = chosen.slidingWindow ?? { type: 'count', size: 100 };
  // Every key is listed, so that all settings share one shape and are quick to read.
  const settings: Settings = {
    failureThreshold: classic && 10,
    failureRateThreshold: classic && 50,
    slidingWindow: window,
    minimumCalls: window.type === 'count' ? Math.min(20, window.size) : 20,
    slowCallDuration: false,
    slowCallRateThreshold: 50,
    openDuration: 'auto',
    halfOpenMaxCalls: waitsAdaptively(chosen) ? 100 : 1,
    successThreshold: 3,
    probeTimeout: 30_000,
    classifyError: undefined,
    classifyResult: undefined,
    bulkhead: false,
    retryBudget: { ratio: 0.1, burst: 10 },
    maxKeys: 1000,
    critical: false,
    enforce: true,
    timeout: undefined,
    retry: false,
    idleTimeout: false,
    maxWait: false,
    detached: false,
    rateLimit: false,
    adaptive: false,
    ...merge(chosen),
  };
  assertConsistent(settings, place);
  return settings;
}

function assertConsistent(settings: Settings, place: string): void {
  const { slidingWindow: window, minimumCalls, openDuration } = settings;
  const judgesRate = settings.failureRateThreshold || settings.slowCallDuration;
  if (!judgesRate && !settings.failureThreshold && !settings.adaptive) {
    const allowed = 'a number while failureRateThreshold and slowCallDuration are off';
    throw invalid(place, 'failureThreshold', false, `${allowed}, or no rule opens the circuit`);
  }
  if (judgesRate && window.type === 'count' && minimumCalls > window.size) {
    const allowed = `at most slidingWindow.size (${window.size}), or no rate is ever judged`;
    throw invalid(place, 'minimumCalls', minimumCalls, allowed);
  }
  if (typeof openDuration === 'object' && openDuration.max < openDuration.initial) {
    const allowed = `at least openDuration.initial (${openDuration.initial})`;
    throw invalid(place, 'openDuration.max', openDuration.max, allowed);
  }
}
