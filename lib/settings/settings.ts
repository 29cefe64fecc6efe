import { DEFAULT_RULES, PACES_WAITERS } from '../options/core.js';
import { invalid } from '../options/values.js';
import { CIRCUIT_OPTIONS, type ParsedOptions, type Settings } from './definitions.js';

/** Every option is listed, so that all settings share one shape and are quick to read. */
const DEFAULTS = Object.fromEntries(
  CIRCUIT_OPTIONS.map((option) => [option.name, option.default]),
) as Settings;

/** Later layers win, but `undefined` means not set. */
export const merge = (...layers: ParsedOptions[]): ParsedOptions =>
  Object.fromEntries(
    layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined),
  );

/** Naming one of these chooses the classic machine. */
const CLASSIC_RULES = [
  'failureThreshold',
  'failureRateThreshold',
  'slidingWindow',
  'minimumCalls',
  'slowCallDuration',
  'slowCallRateThreshold',
  'openDuration',
  'halfOpenMaxCalls',
  'successThreshold',
] as const;

/** What is `configured` wins, but changes the machine only by naming `adaptive`. */
export function resolveSettings(
  declared: ParsedOptions,
  place: string,
  configured: ParsedOptions = {},
): Settings {
  const given = merge(declared, configured);
  const adaptive = CLASSIC_RULES.every((rule) => declared[rule] === undefined);
  const chosen = { adaptive, ...given };
  const { failureThreshold, failureRateThreshold, slidingWindow, minimumCalls } = chosen;
  const named = failureThreshold || failureRateThreshold || slidingWindow || minimumCalls;
  // One literal, since a field that is added later makes V8 keep so many as a slow dictionary.
  const settings = {
    ...DEFAULTS,
    ...merge(impliedBy(chosen), chosen),
    [DEFAULT_RULES]: !named,
    [PACES_WAITERS]: given.adaptive !== false,
  } as Settings;
  assertConsistent(settings, place);
  return settings;
}

/** The defaults that depend on other options. */
function impliedBy(chosen: ParsedOptions): ParsedOptions {
  const { adaptive, slidingWindow: window, openDuration = 'auto' } = chosen;
  const hasRule = Boolean(adaptive || chosen.failureThreshold || chosen.failureRateThreshold);
  return {
    ...(hasRule && { failureThreshold: false, failureRateThreshold: false }),
    // The adaptive schedule spaces probes out by itself.
    ...(adaptive && openDuration === 'auto' && { halfOpenMaxCalls: 100 }),
    ...(window?.type === 'count' && { minimumCalls: Math.min(DEFAULTS.minimumCalls, window.size) }),
  };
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
