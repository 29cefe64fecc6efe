import type { BreakerPermit } from '../breaker/state.js';
import type { Attempt, Ticket } from './contracts.js';
import type { Scope } from './scope.js';

const probes = new WeakMap<Scope, BreakerPermit>();

/** Asks the breaker for an attempt's permit, with regard to the call that it is nested in. */
export function breakerPermitFor(ticket: Ticket, now: number): BreakerPermit | undefined {
  const { attempt, waiting, background } = ticket;
  const { breaker } = attempt.call.circuit;
  const shared = breaker.closed ? undefined : enclosingProbe(attempt);
  // Refusing a statement of a transaction that was admitted, such as its COMMIT, would spoil it.
  const isSpared = !breaker.closed && ticket.nested && breaker.rules.sparesNestedCalls;
  if (isSpared && !shared && !breaker.override) return breaker.uncounted(now);
  const permit = breaker.admit(now, shared, background) ?? cleanUpPermit(attempt, now);
  // How often a waiter asks depends on who else looks at the circuit, so it must not pace the probes.
  if (!permit && waiting) breaker.phaseAt(now).incident!.calls--;
  if (permit?.probe) {
    probes.set(attempt.scope, permit);
    attempt.scope.needsContext = true;
    attempt.call.circuit.observer?.probing();
  }
  return permit;
}

/** A probe could not succeed if the calls that it makes were refused. */
function enclosingProbe({ call: { circuit, enclosing } }: Attempt): BreakerPermit | undefined {
  const scope = enclosing?.nearest(
    (each) => each.running && each.circuit === circuit && probes.has(each),
  );
  return scope && probes.get(scope);
}

/** Timeouts open the circuit, which must not then refuse the rollbacks of the calls that timed out. */
function cleanUpPermit({ call }: Attempt, now: number): BreakerPermit | undefined {
  const { circuit, enclosing } = call;
  const cleansUp = enclosing?.nearest((each) => each.circuit === circuit)?.cancellation;
  return cleansUp && !circuit.breaker.override ? circuit.breaker.uncounted(now) : undefined;
}
