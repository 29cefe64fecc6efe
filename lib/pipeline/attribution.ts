// Decides whether a failure is the dependency's own doing. One error passes through every call
// that it is nested in, a cancellation reaches strangers through shared promises, and a timeout
// may be spent in our queue or in a stalled event loop. None of these may count against it.
import { types } from 'node:util';
import { causesOf, isObject, read } from '../classify/causes.js';
import { isTimeoutReason } from '../classify/families/aborts.js';
import { isTimeout } from '../classify/timeouts.js';
import { CallTimeoutError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import type { Cancellation } from './cancellation.js';
import type { CircuitContext, Result } from './contracts.js';
import type { Scope } from './scope.js';

/** An attempt that has failed, which may not be its dependency's doing. */
export interface FailedAttempt {
  /** Its position among all attempts. */
  readonly serial: number;
  readonly scope?: Scope;
  /** Since when it has been waiting for its dependency. */
  readonly waitingSince: number;
}

type Position = Pick<FailedAttempt, 'serial' | 'scope'>;

/** The first attempt to count an error, the latest's scope, and when it last moved outward. */
interface Count {
  readonly serial: number;
  scope?: Scope;
  at: number;
}

/** Without a context, only its speed tells an error on its way out from one that is used again. */
const WAY_OUT = 1000;

let lastSerial = 0;
export const nextSerial = (): number => ++lastSerial;
export const latestSerial = (): number => lastSerial;

const counted = new WeakMap<object, WeakMap<CircuitContext, Count>>();
/** Nothing would free a thrown text, so each circuit keeps only its last. */
const countedTexts = new WeakMap<CircuitContext, { text: unknown; count: Count }>();

/** For each reason, the outermost attempt charged with it, and the last attempt that it can reach. */
const cancellations = new WeakMap<object, { chargedTo?: Position; reaches: number }>();

/** For each reason, who may enclose the calls that were cancelled with it from outside. */
const origins = new WeakMap<object, { lastSerial: number; scopes: WeakSet<Scope> }>();

/** An attempt that ran without a context may enclose any that came after it. */
function encloses({ serial, scope }: FailedAttempt, inner: Position | undefined): boolean {
  if (!scope?.needsContext) return inner !== undefined && serial < inner.serial;
  return inner?.scope?.nearest((each) => each === scope) !== undefined;
}

/** Remembers a reason, which may reach unrelated calls through a shared promise. */
export function markCancellation(reason: unknown, chargedTo?: Position): void {
  if (!isObject(reason)) return;
  // A caller's own reason may be an error that is thrown again, for real, by later calls.
  const reaches = reason instanceof CallTimeoutError ? Infinity : lastSerial;
  cancellations.set(reason, {
    chargedTo: cancellations.get(reason)?.chargedTo ?? chargedTo,
    reaches,
  });
}

/** Remembers where a cancellation began: in a call that started after the attempt `serial`. */
export function markOrigin(reason: unknown, serial: number, enclosing: Scope | undefined): void {
  if (!isObject(reason)) return;
  const origin = origins.get(reason) ?? { lastSerial: 0, scopes: new WeakSet() };
  origins.set(reason, origin);
  origin.lastSerial = Math.max(origin.lastSerial, serial);
  for (let scope = enclosing; scope && !origin.scopes.has(scope); scope = scope.parent) {
    origin.scopes.add(scope);
  }
}

/**
 * Whether an attempt has failed with the abort of a call that it does not enclose, as when they
 * share a promise. Its own caller still wants an answer.
 */
export function isForeignAbort({ serial, scope }: FailedAttempt, thrown: unknown): boolean {
  for (const error of causesOf(thrown)) {
    // Axios keeps the reason in its error's `config`, and not as the cause.
    const reason = read(read(read(error, 'config'), 'signal'), 'reason') ?? error;
    if (!isObject(reason) || serial > (cancellations.get(reason)?.reaches ?? 0)) continue;
    if (isTimeoutReason(reason)) return false;
    const origin = origins.get(reason);
    if (!origin) return true;
    return scope?.needsContext ? !origin.scopes.has(scope) : serial > origin.lastSerial;
  }
  return false;
}

/** Has a copy of an error count wherever the original has, and nowhere else. */
export function countAsOne(copy: object, original: object): void {
  const [counts, cancellation] = [counted.get(original), cancellations.get(original)];
  if (counts) counted.set(copy, counts);
  if (cancellation) cancellations.set(copy, cancellation);
}

/**
 * What an attempt that has ended counts as for its circuit. A failure is ignored if it has counted
 * already, or was another call's, or our own stall's.
 */
export function countedOutcome(
  circuit: CircuitContext,
  attempt: FailedAttempt,
  result: Result,
): Outcome {
  const { outcome, value } = result;
  if (outcome !== 'failure') return outcome;
  for (const error of causesOf(value)) {
    // Equal texts say nothing of where they came from, so only a context can tell.
    const traceable = isObject(error) || attempt.scope?.needsContext;
    if (traceable && cameFromInside(attempt, countOf(circuit, error))) return 'ignored';
    if (!isObject(error)) continue;
    const { chargedTo, reaches = 0 } = cancellations.get(error) ?? {};
    if (attempt.serial <= reaches && !encloses(attempt, chargedTo)) return 'ignored';
    if (mostlyStalled(circuit, attempt) && !types.isProxy(error) && isTimeout(error))
      return 'ignored';
  }
  markCounted(circuit, attempt, value);
  return 'failure';
}

/**
 * A timeout or a deadline counts as this attempt's failure only if its dependency had at least
 * half of that time. Otherwise something else used it up. One that an enclosing attempt on the
 * same circuit has been charged with does not count again.
 */
export function cancellationCounts(
  circuit: CircuitContext,
  attempt: FailedAttempt,
  { reason, since }: Cancellation,
): boolean {
  const { scope, waitingSince } = attempt;
  const halfTime = since === undefined ? -Infinity : (since + performance.now()) / 2;
  const hadTooLittleTime = waitingSince + (scope?.queuedMs ?? 0) > halfTime;
  // Its nested calls are cancelled next, and one of them may have hung all along.
  if (scope) scope.hadTooLittleTime = hadTooLittleTime;
  const counts =
    !hadTooLittleTime &&
    !scope?.nearest(
      (each) =>
        each.circuit === circuit && each.cancellation?.reason === reason && !each.hadTooLittleTime,
    ) &&
    !mostlyStalled(circuit, attempt);
  markCancellation(reason, counts ? { serial: attempt.serial, scope: attempt.scope } : undefined);
  if (counts) markCounted(circuit, attempt, reason);
  return counts;
}

function countOf(circuit: CircuitContext, error: unknown): Count | undefined {
  if (isObject(error)) return counted.get(error)?.get(circuit);
  const last = countedTexts.get(circuit);
  return last?.text === error ? last?.count : undefined;
}

function markCounted(
  circuit: CircuitContext,
  { serial, scope }: FailedAttempt,
  error: unknown,
): void {
  const count = countOf(circuit, error) ?? { serial, at: performance.now() };
  count.scope = scope;
  if (isObject(error)) {
    counted.set(error, (counted.get(error) ?? new WeakMap()).set(circuit, count));
  } else if (scope?.needsContext) countedTexts.set(circuit, { text: error, count });
}

function cameFromInside(attempt: FailedAttempt, count: Count | undefined): boolean {
  if (!count || !encloses(attempt, count)) return false;
  const now = performance.now();
  if (!attempt.scope?.needsContext && now - count.at > WAY_OUT) return false;
  count.at = now;
  return true;
}

function mostlyStalled({ runtime }: CircuitContext, { waitingSince }: FailedAttempt): boolean {
  const now = performance.now();
  return runtime.lag.between(waitingSince, now) > (now - waitingSince) / 2;
}
