import { causesOf, isObject } from '../classify/causes.js';
import { isTimeoutReason } from '../classify/classify.js';
import { CallTimeoutError } from '../errors.js';
import type { Cancellation } from './cancellation.js';
import type { PipelineCircuit } from './contracts.js';

/** An attempt that has failed, which may not be its dependency's doing. */
export interface Suspect {
  /** Its place among all attempts. Only an earlier attempt can enclose another. */
  readonly serial: number;
  /** Whether it has made a protected call. Not known of one that ran without a context. */
  readonly hasNested: boolean | undefined;
  /** Since when it has been waiting for its dependency. NaN where that is not known. */
  readonly waitingSince: number;
}

let lastSerial = 0;
export const nextSerial = (): number => ++lastSerial;

/** The attempt that first counted an error on a circuit, and when the error last moved outward. */
interface Count {
  readonly serial: number;
  at: number;
}

/** Without a context, only its speed tells an error on its way out from one that is used again. */
const WAY_OUT = 1000;

const counted = new WeakMap<object, WeakMap<PipelineCircuit, Count>>();

/** For each reason, the attempt blamed for it (0 for none), and the last that it can reach. */
const cancellations = new WeakMap<object, { blamed: number; reaches: number }>();

const encloses = (suspect: Suspect, serial = 0): boolean =>
  suspect.hasNested !== false && suspect.serial < serial;

/** Remembers a reason, which may reach unrelated calls through a shared promise. */
export function markCancellation(reason: unknown, blamed = 0): void {
  if (!isObject(reason)) return;
  // A caller's own reason may be an error that is thrown again, for real, by later calls.
  const reaches = reason instanceof CallTimeoutError ? Infinity : lastSerial;
  cancellations.set(reason, { blamed: cancellations.get(reason)?.blamed || blamed, reaches });
}

/** Whether a failure counts: not if it has already, or was another call's, or our own stall's. */
export function blameFailure(circuit: PipelineCircuit, suspect: Suspect, value: unknown): boolean {
  for (const error of causesOf(value)) {
    if (!isObject(error)) continue;
    if (cameFromInside(suspect, counted.get(error)?.get(circuit))) return false;
    const { blamed, reaches = 0 } = cancellations.get(error) ?? {};
    if (suspect.serial <= reaches && !encloses(suspect, blamed)) return false;
    if (isTimeoutReason(error) && mostlyStalled(circuit, suspect)) return false;
  }
  markCounted(circuit, suspect, value);
  return true;
}

/** A cancellation counts only if it is a deadline, and the attempt had half of the time. */
export function blameCancellation(
  circuit: PipelineCircuit,
  suspect: Suspect,
  { reason, deadline }: Cancellation,
): boolean {
  const blamed =
    deadline !== undefined &&
    !deadline.blamed.has(circuit) &&
    suspect.waitingSince <= (deadline.since + performance.now()) / 2 &&
    !mostlyStalled(circuit, suspect);
  markCancellation(reason, blamed ? suspect.serial : 0);
  if (!blamed) return false;
  deadline.blamed.add(circuit);
  markCounted(circuit, suspect, reason);
  return true;
}

function markCounted(circuit: PipelineCircuit, { serial }: Suspect, error: unknown): void {
  if (!isObject(error)) return;
  const firsts = counted.get(error) ?? new WeakMap<PipelineCircuit, Count>();
  if (firsts.has(circuit)) return;
  counted.set(error, firsts.set(circuit, { serial, at: performance.now() }));
}

function cameFromInside(suspect: Suspect, count: Count | undefined): boolean {
  if (!count || !encloses(suspect, count.serial)) return false;
  const now = performance.now();
  if (!suspect.hasNested && now - count.at > WAY_OUT) return false;
  count.at = now;
  return true;
}

function mostlyStalled({ runtime }: PipelineCircuit, { waitingSince }: Suspect): boolean {
  const now = performance.now();
  return runtime.stalls.between(waitingSince, now) > (now - waitingSince) / 2;
}
