// Deadline propagation within one process. An attempt's timeout is the deadline of every call that
// its work makes. A nested call with a fallback gives up a little sooner, at its cutoff, so that
// the enclosing method can still use that fallback. Deadlines are worked out only when asked for,
// since an enclosing attempt may end at any time, and then limits nothing.
import { CallTimeoutError } from '../errors.js';
import type { Call } from './contracts.js';
import type { Deadline, Scope } from './scope.js';
import { onRealTimers } from './timers.js';

/** The share of a timeout by which cutoffs may precede it, however deeply they are nested. */
const RESERVE = 1 / 20;

/** The share of the reserve that one cutoff takes. The rest is for the cutoffs further in. */
const SHARE = 3 / 4;

/** The time until an enclosing timeout ends the call, or Infinity. */
export function timeLeft(call: Call): number {
  const deadline = earliestDeadline(call.enclosing, call.cutoff);
  return deadline ? deadline.at - performance.now() : Infinity;
}

/**
 * Has the call time out shortly before its enclosing attempt does, wherever it is by then. Returns
 * a function that calls this off, or nothing if there is no deadline.
 */
export function cutOffEarly(call: Call): (() => void) | undefined {
  let timer: NodeJS.Timeout | undefined;
  const startedAt = performance.now();

  function schedule(): void {
    const deadline = earliestDeadline(call.enclosing);
    const now = performance.now();
    call.cutoff = deadline && cutoffBefore(deadline, now);
    if (!call.cutoff) return;
    // One turn of the loop reads waiting answers. A longer grace could end after the deadline.
    const due = onRealTimers() ? (): unknown => setImmediate(expire) : expire;
    timer = setTimeout(due, call.cutoff.at - now);
  }

  function expire(): void {
    const { circuit, cutoff, lastError: cause } = call;
    if (!cutoff || call.answered || call.cancellation) return;
    // The call has outlived that attempt, but there may be a deadline further in.
    if (!applies(cutoff, call.enclosing!.whileRunning())) return schedule();
    const timeoutMs = Math.max(0, Math.round(cutoff.at - startedAt));
    const reason = new CallTimeoutError(circuit.name, { key: circuit.key, timeoutMs, cause });
    call.expire({ reason, since: cutoff.since, cutoff });
  }

  schedule();
  if (!call.cutoff) return undefined;
  call.cancellable = true;
  call.track({ cancel: () => clearTimeout(timer) });
  return () => {
    clearTimeout(timer);
    call.cutoff = undefined;
  };
}

/** A call that starts late keeps half of the time that is left, since it may well be quick. */
function cutoffBefore(deadline: Deadline, now: number): Deadline {
  const { at, reserveMs } = deadline;
  const leadMs = Math.min(reserveMs * SHARE, Math.max(0, at - now) / 2);
  return { ...deadline, at: at - leadMs, reserveMs: reserveMs - leadMs };
}

function earliestDeadline(enclosing: Scope | undefined, cutoff?: Deadline): Deadline | undefined {
  const scopes = enclosing?.whileRunning() ?? [];
  const all = [cutoff, ...scopes.flatMap((scope) => [scope.cutoff, timeoutOf(scope)])];
  return all.filter((one) => one && applies(one, scopes)).sort((a, b) => a!.at - b!.at)[0];
}

function timeoutOf(owner: Scope): Deadline | undefined {
  const { startedAt: since, timeoutMs } = owner;
  if (!timeoutMs) return undefined;
  return { owner, since, at: since + timeoutMs, reserveMs: timeoutMs * RESERVE };
}

const applies = ({ owner }: Deadline, scopes: Scope[]): boolean =>
  owner.timeoutMs > 0 && scopes.includes(owner);
