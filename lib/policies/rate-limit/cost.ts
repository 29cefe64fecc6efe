import * as v from 'valibot';
import type { OptionDefinitions } from '../../options/definition.js';
import {
  decimal,
  invalid,
  placeOf,
  type Schema,
  syncCallback,
  type UserFunction,
} from '../../options/values.js';
import type { CircuitContext } from '../../pipeline/contracts.js';
import { callerError } from '../../pipeline/refusal.js';
import { definePolicy } from '../policy.js';
import { windowsIn } from './options.js';

const ALLOWED = 'a finite number of 0 or more';

const NOT_WEIGHTED =
  'a call has a cost, but its rateLimit counts only calls. ' +
  'Set weighted: true on the window that is meant to count the cost.';

const amount = v.message(decimal(0, Number.MAX_VALUE), ALLOWED);

/** For the decorator and the HTTP clients, which have a request to work the cost out from. */
export const amountOrFunction: Schema<number | UserFunction> = v.lazy((input) =>
  typeof input === 'function' ? syncCallback<UserFunction>() : amount,
);

const options = {
  cost: {
    level: 'call',
    schema: amount as Schema<number | UserFunction>,
    methodOnly: true,
    onDecorator: { schema: amountOrFunction, convert: (given: number | UserFunction) => given },
  },
} as const satisfies OptionDefinitions;

/** Runs a `cost` function of the user's, and throws an error that says what was wrong with it. */
export function computeCost(place: string, compute: () => unknown): number {
  let given: unknown;
  try {
    given = compute();
  } catch (cause) {
    throw new TypeError(`${place}: the cost function threw ${String(cause)}`, { cause });
  }
  const checked = v.safeParse(amount, given);
  if (checked.success) return checked.output;
  throw invalid(place, 'cost', given, ALLOWED);
}

/** The error for a cost that would never fit. A dry run lets it through, like any other. */
export function tooLarge(circuit: CircuitContext, cost: number): Error | undefined {
  const window = windowsIn(circuit).find(({ weighted, limit }) => weighted && cost > limit);
  if (!window || !circuit.settings.enforce) return undefined;
  const allowed = `at most ${window.limit}, which is all that rateLimit allows in ${window.per} ms`;
  return invalid(placeOf(circuit.name), 'cost', cost, allowed);
}

/** Works out and checks what a call takes of a `weighted` window, before it joins any queue. */
export const cost = definePolicy({
  options,
  enabledBy: 'cost',
  stage: (inner) => (call, sink) => {
    const { circuit, work } = call;
    const given = call.options.cost!;
    const windows = windowsIn(circuit);
    if (windows.length > 0 && !windows.some(({ weighted }) => weighted)) circuit.warn(NOT_WEIGHTED);
    try {
      // A function runs once for a call, however many attempts it has.
      const compute = (): unknown => (given as UserFunction).call(work.self, ...work.args);
      call.cost = typeof given === 'number' ? given : computeCost(placeOf(circuit.name), compute);
    } catch (error) {
      return sink.settle(callerError(error));
    }
    const error = tooLarge(circuit, call.cost);
    if (error) sink.settle(callerError(error));
    else inner(call, sink);
  },
});
