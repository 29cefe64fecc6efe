import { defer, isObservable, type Observable } from 'rxjs';
import type { CallSettings } from '../../options/schema.js';
import type { Attempt, PipelineCircuit, Work } from '../contracts.js';
import { callObservable, toStream } from './observable.js';
import { PromiseCall } from './promise.js';

export type Kind = 'promise' | 'observable';

/** Returns `first` once, and what `later` makes from then on. */
function firstThen<T>(first: T, later: (attempt: Attempt) => T): (attempt?: Attempt) => T {
  let used = false;
  return (attempt) => {
    if (used) return later(attempt!);
    used = true;
    return first;
  };
}

/** Runs as a promise would, and steps aside uncounted if the work returns an Observable. */
class FirstCall extends PromiseCall {
  /** Set once the work has shown its kind. */
  answer?: unknown;

  constructor(
    private readonly findCircuit: () => PipelineCircuit,
    options: CallSettings,
    work: Work,
    private readonly learn: (kind: Kind) => void,
  ) {
    super(findCircuit(), options, work);
  }

  protected override follow(attempt: Attempt, result: unknown): void {
    if (!isObservable(result)) {
      this.learn('promise');
      this.answer = this.promise;
      return super.follow(attempt, result);
    }
    this.learn('observable');
    attempt.withdraw();
    const { self, args } = this.work;
    // The method has run already, so the first subscription must not run it again.
    const run = firstThen<unknown>(result, (next) => this.work.run(next));
    this.answer = callObservable(this.findCircuit, this.options, { self, args, run });
    this.settle({ kind: 'answer', threw: false, value: this.answer });
  }
}

/**
 * Calls work that may return a promise or an Observable. If it does not get to show which, being
 * refused or queued, the result is both.
 */
export function callUnknown(
  circuit: () => PipelineCircuit,
  options: CallSettings,
  work: Work,
  learn: (kind: Kind) => void,
): unknown {
  const call = new FirstCall(circuit, options, work, learn);
  call.start();
  if (call.answer) return call.answer;

  const { promise } = call;
  // A subscriber may come late, or never.
  promise.catch(() => {});
  const stream: Observable<unknown> = defer(
    firstThen(toStream(promise), () => callObservable(circuit, options, work)),
  );
  return Object.assign(stream, {
    // oxlint-disable-next-line unicorn/no-thenable -- being awaitable is the point
    then: promise.then.bind(promise),
    catch: promise.catch.bind(promise),
    finally: promise.finally.bind(promise),
  });
}
