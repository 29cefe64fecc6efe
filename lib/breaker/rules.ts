import { type CoreSettings, DEFAULT_RULES } from '../options/core.js';
import type { Counts } from './counts.js';
import type { Cause, CountedCall, Incident, Transition } from './state.js';

/** The two decisions that the state machine leaves to others: when to open, and when to probe. */
export interface BreakerRules {
  /** Whether the calls that an admitted one makes go ahead in an outage. */
  readonly sparesNestedCalls?: boolean;
  /** Hears each call that a closed circuit has counted. Returns why it should open, if it should. */
  tripCause(call: CountedCall, counts: Counts, settings: CoreSettings): Cause | undefined;
  /** Asked as an outage begins, and again when the options change during it. */
  probeSchedule(incident: Incident, settings: CoreSettings): ProbeSchedule;
}

/** When to probe during one outage, and how many successes the probes have shown. */
export interface ProbeSchedule {
  /** Whether a probe still counts after another has reopened the circuit. */
  readonly overlaps: boolean;
  /** How long to stay open, from now. */
  openFor(now: number): number;
  /** The usual time between probes at this age of the outage, where that is not `openFor`. */
  usualGap?(now: number): number;
  /** The time until a probe may go beside those in flight. */
  untilNextProbe(now: number): number;
  sent?(now: number): void;
  /** A probe said nothing about the dependency. */
  ignored?(): void;
  failed?(call: CountedCall, now: number): void;
  /** The wait that a failure asks for, where the schedule obeys that. */
  askedToWait?(call: CountedCall, now: number): number;
  /** Whether no call has confirmed the outage for so long that it is probably over. */
  isStale?(now: number): boolean;
  /** Returns the successes that count towards closing, of which `needed` are enough. */
  succeeded(sinceHalfOpen: number, needed: number): number;
  changed?(transition: Transition): void;
}

/** Opens at the thresholds in the options, waits for `openDuration`, and probes one after another. */
export const CLASSIC_RULES: BreakerRules = {
  tripCause: (call, counts, settings) =>
    counts.allGood ? undefined : brokenThreshold(call, counts, settings),
  probeSchedule: (incident, settings) => ({
    overlaps: false,
    openFor: (now) => openDuration(settings, incident, now),
    untilNextProbe: () => 0,
    succeeded: (sinceHalfOpen) => sinceHalfOpen,
  }),
};

export const failuresInARow = (count: number): Cause => ({
  trigger: 'failures-in-a-row',
  reason: count === 1 ? '1 failure' : `${count} failures in a row`,
});

function brokenThreshold(
  call: CountedCall,
  counts: Counts,
  settings: CoreSettings,
): Cause | undefined {
  const { streak } = counts;
  const { calls, failures, slow } = counts.window;
  const { failureThreshold, failureRateThreshold, slowCallRateThreshold } = settings;
  // The default rules must hold in the order of sending too. One that the user names is exact.
  const order = settings[DEFAULT_RULES] ? counts.order : undefined;
  if (failureThreshold && streak >= failureThreshold) {
    const run = order?.runAt(call.permit.position, failureThreshold) ?? streak;
    if (run >= failureThreshold) return failuresInARow(streak);
  }
  if (calls < settings.minimumCalls) return undefined;
  if (failureRateThreshold && failures * 100 >= failureRateThreshold * calls) {
    const asSent = order?.failuresUpTo(call.permit.position, calls) ?? failures;
    const reason = `${failures} of ${calls} calls failed (limit ${failureRateThreshold}%)`;
    if (asSent * 100 >= failureRateThreshold * calls) return { trigger: 'failure-rate', reason };
  }
  if (settings.slowCallDuration && slow * 100 >= slowCallRateThreshold * calls) {
    const reason = `${slow} of ${calls} calls were slow (limit ${slowCallRateThreshold}%)`;
    return { trigger: 'slow-call-rate', reason };
  }
  return undefined;
}

const AUTO_MIN = 1000;
const AUTO_MAX = 60_000;
const AUTO_JITTER = 0.2;

/** How long to wait before the next probe. */
export function openDuration(settings: CoreSettings, incident: Incident, now: number): number {
  const { openDuration: chosen } = settings;
  if (typeof chosen === 'number') return chosen;
  if (chosen === 'auto') return autoDuration(incident, now);
  return Math.min(chosen.max, chosen.initial * chosen.factor ** incident.reopenings);
}

/**
 * With a wait d, an outage of age T wastes T/d probes, and noticing its end d/2 late refuses r·d/2
 * good calls at r calls a second. The sum is least at d = sqrt(2T/r), and r is calls/T.
 */
function autoDuration({ startedAt, calls }: Incident, now: number): number {
  const best = (now - startedAt) * Math.sqrt(2 / Math.max(calls, 1));
  const jittered = best * (1 - AUTO_JITTER * Math.random());
  return Math.min(AUTO_MAX, Math.max(AUTO_MIN, jittered));
}
