import { defer, isObservable, type Observable } from 'rxjs';
import type { Attempt, LazyCall, Work } from '../contracts.js';
import { isAsyncIterator } from '../one-shot.js';
import { callObservableMethod, isHot, resume } from './early.js';
import { callObservable, toStream } from './observable.js';
import { PromiseCall } from './promise.js';
import { promiseOf } from './answer.js';
import { Reader } from './reader.js';
import { toIterable } from './source.js';

export type Kind = 'promise' | 'observable' | 'iterable';

function kindOfResult(result: unknown): Kind {
  if (isObservable(result)) return 'observable';
  return isAsyncIterator(result) ? 'iterable' : 'promise';
}

/** Runs as a promise would, and steps aside uncounted if the work turns out to be a stream. */
class FirstCall extends PromiseCall implements Pick<Work, 'run'> {
  /** Set once the work has shown its kind. */
  returned?: unknown = undefined;

  constructor(
    private readonly lazy: LazyCall,
    private readonly learn: (kind: Kind) => void,
  ) {
    super(lazy.circuit(), lazy.plan, lazy.work, true);
  }

  protected override get runner(): Pick<Work, 'run'> {
    return this;
  }

  run(attempt: Attempt): unknown {
    const result = this.work.run(attempt);
    const kind = kindOfResult(result);
    this.learn(kind);
    if (kind === 'promise') {
      this.returned = this.answer.promise;
      return result;
    }
    attempt.withdraw();
    const rest = resume(this.lazy, result, attempt.scope);
    if (kind === 'iterable') this.returned = new Reader(rest);
    else
      this.returned = isHot(result)
        ? callObservableMethod(rest, { hot: true })
        : callObservable(rest);
    this.settle({ outcome: 'ignored', threw: false, value: this.returned });
    return undefined;
  }
}

/**
 * Calls work that may return a promise, an Observable or an async iterable. If it does not get to
 * show which, being refused or queued, the result is all three.
 */
export function callUnknown(lazy: LazyCall, learn: (kind: Kind) => void): unknown {
  const call = new FirstCall(lazy, learn);
  const attempt = call.admitFirst();
  if (attempt) void call.follow(attempt, attempt.scope.enclose(promiseOf, call, attempt));
  if (call.returned) return call.returned;

  const { promise } = call.answer;
  // A subscriber may come late, or never.
  promise.catch(() => {});
  let subscriptions = 0;
  const stream: Observable<unknown> = defer(() =>
    subscriptions++ === 0 ? toStream(promise) : callObservable(lazy),
  );
  return Object.assign(stream, {
    // oxlint-disable-next-line unicorn/no-thenable -- being awaitable is the point
    then: promise.then.bind(promise),
    catch: promise.catch.bind(promise),
    finally: promise.finally.bind(promise),
    async *[Symbol.asyncIterator]() {
      yield* await toIterable(promise);
    },
  });
}
