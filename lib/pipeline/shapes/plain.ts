import type { Permit } from '../../breaker/state.js';
import type { CallSettings } from '../../options/schema.js';
import { blameFailure, nextSerial } from '../blame.js';
import { isEmpty } from '../compile.js';
import type { PipelineCircuit } from '../contracts.js';
import { Scope } from '../scope.js';
import { errorOf, judge } from '../verdict.js';

export const isPlain = (circuit: PipelineCircuit, options: CallSettings): boolean =>
  isEmpty(circuit, options) && circuit.breaker.closed && !Scope.current();

/** A call that nothing can delay, cancel, repeat or replace has only to be counted. */
export function callPlain<Args extends unknown[]>(
  circuit: PipelineCircuit,
  method: (...args: Args) => unknown,
  self: unknown,
  ...args: Args
): Promise<unknown> {
  const permit = circuit.breaker.admit(circuit.timed ? performance.now() : NaN)!;
  const serial = nextSerial();
  circuit.callStarted();
  circuit.budget.earn(circuit.settings.retryBudget);
  let result: unknown;
  try {
    result = method.apply(self, args);
  } catch (error) {
    result = Promise.reject(error);
  }
  return Promise.resolve(result).then(
    (value) => {
      count(circuit, permit, serial, false, value);
      return value;
    },
    (error: unknown) => {
      count(circuit, permit, serial, true, error);
      throw error;
    },
  );
}

function count(
  circuit: PipelineCircuit,
  permit: Permit,
  serial: number,
  threw: boolean,
  value: unknown,
): void {
  const { issuedAt: waitingSince } = permit;
  const durationMs = circuit.timed ? circuit.runtime.stalls.timeAwakeSince(waitingSince) : NaN;
  const outcome = judge(circuit, threw, value);
  if (outcome !== 'failure') {
    circuit.settle(permit, outcome, durationMs, undefined);
  } else {
    const blamed = blameFailure(circuit, { serial, hasNested: undefined, waitingSince }, value);
    circuit.settle(
      permit,
      blamed ? outcome : 'ignored',
      durationMs,
      errorOf(circuit, threw, value),
    );
  }
  circuit.callEnded();
}
