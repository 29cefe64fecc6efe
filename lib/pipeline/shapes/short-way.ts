import type { Permit } from '../../breaker/state.js';
import type { CallSettings } from '../../options/schema.js';
import { blameFailure, nextSerial } from '../blame.js';
import { actsOnFailure, isClear } from '../compile.js';
import type { PipelineCircuit, Work } from '../contracts.js';
import { Scope } from '../scope.js';
import { judge, resultOf } from '../verdict.js';
import { PromiseCall } from './promise.js';

/** Calls work that gives a promise, by the short way if that is clear. */
export function callPromise(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
): Promise<unknown> {
  if (circuit.breaker.closed && isClear(circuit, options) && !Scope.current()) {
    return callPlain(circuit, options, work);
  }
  const call = new PromiseCall(circuit, options, work);
  call.start();
  return call.promise;
}

/** An attempt that nothing can delay or cancel has only to be counted, unless it fails. */
function callPlain(circuit: PipelineCircuit, options: CallSettings, work: Work): Promise<unknown> {
  const permit = circuit.breaker.admit(circuit.timed ? performance.now() : NaN)!;
  const serial = nextSerial();
  circuit.callStarted();
  circuit.budget.earn(circuit.settings.retryBudget);
  let result: unknown;
  try {
    result = work.run();
  } catch (error) {
    result = Promise.reject(error);
  }
  return Promise.resolve(result).then(
    (value) => conclude(circuit, options, work, permit, serial, false, value),
    (error: unknown) => conclude(circuit, options, work, permit, serial, true, error),
  );
}

function conclude(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
  permit: Permit,
  serial: number,
  threw: boolean,
  value: unknown,
): unknown {
  const { issuedAt: waitingSince } = permit;
  const durationMs = waitingSince >= 0 ? circuit.runtime.stalls.timeAwakeSince(waitingSince) : NaN;
  const outcome = judge(circuit, threw, value);
  if (!threw && outcome !== 'failure') {
    circuit.settle(permit, outcome, durationMs, undefined);
    circuit.callEnded();
    return value;
  }
  const result = resultOf(circuit, threw, value, outcome);
  const suspect = { serial, waitingSince };
  const excused = outcome === 'failure' && !blameFailure(circuit, suspect, value);
  circuit.settle(permit, excused ? 'ignored' : outcome, durationMs, result.error);
  circuit.callEnded();
  if (actsOnFailure(circuit.settings, options)) {
    const call = new PromiseCall(circuit, options, work);
    call.startAfter(result);
    return call.promise;
  }
  if (threw) throw value;
  return value;
}
