import type { Permit } from '../../breaker/state.js';
import type { Attempt, Limiter, Refusal } from '../contracts.js';
import type { Scope } from '../scope.js';

export const OPEN: Refusal = { reason: 'open' };

const probes = new WeakMap<Scope, Permit>();

/** The probe that a call was made from, whose place it shares. */
function enclosingProbe({ call: { circuit, enclosing } }: Attempt): Permit | undefined {
  const scope = enclosing?.nearest(
    (each) => each.running && each.circuit === circuit && probes.has(each),
  );
  return scope && probes.get(scope);
}

/** Timeouts open the circuit, which must not then refuse the rollbacks of the calls that timed out. */
function cleanUpPermit({ call: { circuit, enclosing } }: Attempt, now: number): Permit | undefined {
  const cleansUp = enclosing?.nearest((each) => each.circuit === circuit)?.cancellation;
  return cleansUp && !circuit.breaker.override ? circuit.breaker.uncounted(now) : undefined;
}

export const breaker: Limiter = {
  acquire(attempt, now) {
    const { circuit } = attempt.call;
    const shared = circuit.breaker.closed ? undefined : enclosingProbe(attempt);
    const permit = (attempt.permit =
      circuit.breaker.admit(now, shared) ?? cleanUpPermit(attempt, now));
    if (permit?.probe) {
      probes.set(attempt.scope, permit);
      attempt.scope.needsContext = true;
    }
    return permit ? undefined : OPEN;
  },

  settle({ call, permit, startedAt, durationMs, error }, outcome) {
    if (startedAt === undefined) call.circuit.release(permit!);
    else call.circuit.settle(permit!, outcome, durationMs, error);
  },
};
