import { types } from 'node:util';
import * as v from 'valibot';
import { failureKindOf } from '../classify/classify.js';
import { CircuitError } from '../errors.js';
import type { OptionDefinitions } from '../options/definition.js';
import {
  callback,
  invalid,
  type Schema,
  syncCallback,
  type UserFunction,
} from '../options/values.js';
import type { Call, CircuitContext, Result } from '../pipeline/contracts.js';
import { cutOffEarly } from '../pipeline/deadline.js';
import { isAnswer } from '../pipeline/result.js';
import { definePolicy } from './policy.js';

type Methods = Record<string, UserFunction | undefined>;

const HIDES_ERROR =
  'a fallback answered for an error that no rule knows, which may be a bug. ' +
  'If it is expected, say what it means in classifyError.';

const nameOrFunction: Schema<string | UserFunction> = v.union(
  [v.string(), callback<UserFunction>()],
  "a method's name or a function",
);

const options = {
  fallback: {
    level: 'call',
    schema: callback<UserFunction>(),
    methodOnly: true,
    onDecorator: {
      schema: nameOrFunction,
      convert: (given: string | UserFunction, prototype: object, place: string): UserFunction =>
        typeof given === 'string' ? methodNamed(given, prototype, place) : given,
    },
  },
  fallbackIf: { level: 'call', schema: syncCallback<UserFunction>(), methodOnly: true },
} as const satisfies OptionDefinitions;

/** Answers in place of a failure or a refusal, in time for an enclosing call to use the answer. */
export const fallback = definePolicy({
  options,
  enabledBy: 'fallback',
  stage: (inner) => (call, sink) => {
    const callOff = call.enclosing && !call.cancellation ? cutOffEarly(call) : undefined;
    if (call.background) call.postponable = postponingFallbacks.get(call.options.fallback!);
    inner(call, {
      settle(result) {
        callOff?.();
        sink.settle(call.answered ? result : orFallback(call, result));
      },
    });
  },
});

/** Fallbacks that have a refused call made again later, so that a refusal loses no work. */
export const postponingFallbacks = new WeakMap<object, Call['postponable']>();

function orFallback(call: Call<typeof options>, result: Result): Result {
  const { circuit, work } = call;
  const { fallback: answer, fallbackIf } = call.options;
  const { error } = result;
  if (isAnswer(result)) return result;
  const isUnknown = result.outcome === 'failure' && failureKindOf(error) === 'unknown';
  if (fallbackIf && !circuit.safely('fallbackIf', () => fallbackIf(error))) return result;
  result.attempt?.stop?.();
  circuit.note({ type: 'fallback', error });
  noteForFallback(call, result);
  try {
    const value = answer!.call(work.self, error, ...work.args);
    if (isUnknown) logOnceHidden(circuit, error, value);
    return { outcome: 'ignored', threw: false, value };
  } catch (thrown) {
    return { outcome: 'ignored', threw: true, value: thrown, error: thrown };
  }
}

/** It may be a bug in the method, which nothing else would show unless the fallback throws. */
function logOnceHidden(circuit: CircuitContext, error: unknown, answer: unknown): void {
  const log = (): void => circuit.warn(HIDES_ERROR, error);
  if (types.isPromise(answer)) answer.then(log, () => {});
  else log();
}

function methodNamed(name: string, prototype: object, place: string): UserFunction {
  if (typeof (prototype as Methods)[name] !== 'function') {
    const allowed = `a method of ${prototype.constructor.name}, or a function`;
    throw invalid(place, 'fallback', name, allowed);
  }
  // Looked up at each use, so that a subclass or a test can replace it.
  return function (error, ...args) {
    return (this as Methods)[name]!(error, ...args);
  };
}

/** What a refusal's error does not say about the call that it ended. */
export interface RefusedCall {
  readonly circuit: CircuitContext;
  /** Whether an earlier attempt ran, so that it was a retry that was refused. */
  readonly hasRun: boolean;
}

/**
 * Notes whose refusal a fallback is about to get. The error alone cannot tell, since a nested call
 * may have thrown it, even one on the same circuit.
 */
function noteForFallback(call: Call, { refused, attempt, error }: Result): void {
  const isOwn = refused && !attempt && error !== call.lastError;
  const note = isOwn ? { circuit: call.circuit, hasRun: call.attempts > 0 } : undefined;
  if (error instanceof CircuitError) CircuitError.setNote(error, note);
}

/** For a fallback's error: its call, if that call itself was refused. */
export const refusedCallOf = (error: unknown): RefusedCall | undefined =>
  error instanceof CircuitError ? (CircuitError.noteOf(error) as RefusedCall) : undefined;
