// A drill or a workload is played in one of three settings, which differ in who has its timeout.
import type { CircuitOptions } from 'nestjs-circuit-breaker';
import { errorOf } from './errors.js';

/**
 * - `ours`: every contestant is told the timeout, and enforces it.
 * - `client`: none is told, and the work rejects with a `TimeoutError`.
 * - `nobody`: the work runs until it is answered.
 */
export const SETTINGS = ['ours', 'client', 'nobody'] as const;
export type Setting = (typeof SETTINGS)[number];

export interface Timing {
  readonly setting: Setting;
  /** Infinity for none. */
  readonly timeoutMs: number;
}

export function settingsOf(flag = 'ours'): readonly Setting[] {
  const chosen = SETTINGS.filter((setting) => flag === 'all' || flag === setting);
  if (chosen.length > 0) return chosen;
  throw new RangeError(`--setting must be ${SETTINGS.join(', ')} or all, not ${flag}`);
}

/** How long an answer to a request is of use where nobody has a timeout. */
export const patienceMs = (timeoutMs: number): number => Math.max(10_000, timeoutMs);

/** The timeout that a contestant is told of. */
export const toldMs = ({ setting, timeoutMs }: Timing): number =>
  setting === 'ours' ? timeoutMs : Infinity;

export const ourOptions = ({ setting, timeoutMs }: Timing): CircuitOptions =>
  setting === 'ours' ? { adaptive: true, timeout: timeoutMs < Infinity && timeoutMs } : {};

/** Rejects with a `TimeoutError` if the answer takes `ms` or more. */
export function within(ms: number, ask: () => Promise<void>): Promise<void> {
  if (ms === Infinity) return ask();
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(errorOf('TimeoutError')), ms);
    ask().then(
      () => (clearTimeout(timer), resolve()),
      (error: unknown) => (clearTimeout(timer), reject(error)),
    );
  });
}

/** Makes a request as the app's client does. */
export const asClient = (timing: Timing, ask: () => Promise<void>): Promise<void> =>
  within(timing.setting === 'client' ? timing.timeoutMs : Infinity, ask);
