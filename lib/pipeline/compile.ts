import type { CallSettings } from '../options/schema.js';
import type { Settings } from '../options/settings.js';
import { attempt } from './attempt.js';
import type { Limiter, PipelineCircuit, Stage } from './contracts.js';
import { Adaptive } from './limiters/adaptive.js';
import { breaker } from './limiters/breaker.js';
import { Bulkhead } from './limiters/bulkhead.js';
import { lease } from './limiters/lease.js';
import { RateLimit } from './limiters/rate.js';
import { fallback } from './stages/fallback.js';
import { hedge } from './stages/hedge.js';
import { retry } from './stages/retry.js';
import { wait } from './stages/wait.js';

/** From the inside out. */
const STAGES = [wait, hedge, retry, fallback];

/** A bit for each of `STAGES` that a call has. */
const stagesOf = (settings: Settings, options: CallSettings): number =>
  ((options.maxWait ?? settings.maxWait) ? 1 : 0) |
  (options.hedge ? 2 : 0) |
  ((options.retry ?? settings.retry) ? 4 : 0) |
  (options.fallback ? 8 : 0);

/** Stages hold no state, so every combination is linked once for all circuits. */
const PIPELINES = Array.from({ length: 2 ** STAGES.length }, (_, bits) =>
  STAGES.reduce((inner, wrap, index) => (bits & (1 << index) ? wrap(inner) : inner), attempt),
);

export const pipelineFor = (settings: Settings, options: CallSettings): Stage =>
  PIPELINES[stagesOf(settings, options)]!;

/** Every circuit has these, and they only act while it is not closed. */
export const BREAKER_ALONE: readonly Limiter[] = [breaker, lease];

/** Each with the option that turns it on, in the order in which they are asked. */
const LIMITERS: [keyof Settings, new (circuit: PipelineCircuit) => Limiter][] = [
  ['bulkhead', Bulkhead],
  ['adaptive', Adaptive],
  ['rateLimit', RateLimit],
];

/** Those that the circuit has already keep their state. */
export function limitersFor(circuit: PipelineCircuit): readonly Limiter[] {
  const optional = LIMITERS.filter(([option]) => circuit.settings[option]).map(
    ([, Kind]) => circuit.limiters.find((limiter) => limiter instanceof Kind) ?? new Kind(circuit),
  );
  return optional.length > 0 ? BREAKER_ALONE.concat(optional) : BREAKER_ALONE;
}

const isResting = (limiters: readonly Limiter[]): boolean =>
  limiters.length === BREAKER_ALONE.length + 1 && limiters[BREAKER_ALONE.length]!.resting === true;

/** Whether nothing but the breaker stands between a call and its first attempt's answer. */
export const isClear = (
  { limiters, waitingRoom, fault }: PipelineCircuit,
  options: CallSettings,
  timeout: CallSettings['timeout'],
): boolean =>
  (limiters === BREAKER_ALONE || (!timeout && isResting(limiters))) &&
  !options.hedge &&
  !options.signal &&
  !waitingRoom?.line.size &&
  !fault;
