import type { CoreSettings } from '../options/core.js';
import type { Incident } from './state.js';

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
