// Calling a method may start its work, as with `ClientProxy.emit()` or `from(promise)`. So the method
// has to run though nobody subscribes. What it returns may also be cold, and must then be left alone.
import { concat, defer, EMPTY, finalize, isObservable, NEVER, Observable, Subject } from 'rxjs';
import type { Attempt, LazyCall, Result, Work } from '../contracts.js';
import type { Scope } from '../scope.js';
import { afterMicrotasks } from '../timers.js';
import { callObservable, ObservableCall, toStream } from './observable.js';

/** What is known of a method: whether it has ever returned a hot Observable. Unset until it runs. */
export interface Habit {
  hot?: boolean;
}

/** Subscribing to a connectable Observable, which `emit()` returns, starts nothing. */
export const isHot = (answer: unknown): boolean => isObservable(answer) && 'connect' in answer;

/** A call that does not wait for a subscriber. One who comes in time joins it. */
class EarlyCall {
  /** Whether the call was answered without running the method. */
  refused = false;
  private returned: unknown = undefined;
  private answered = false;
  private readonly live = new Subject<unknown>();
  /** What the call leaves for a subscriber who comes after its answer. */
  private rest: Observable<unknown> = EMPTY;
  readonly answer: Observable<unknown>;

  constructor(lazy: LazyCall, habit: Habit) {
    const { work } = lazy;
    const { live } = this;
    const subscription = new Observable((subscriber) => {
      const takesOver = ({ threw, value, attempt }: Result): boolean => {
        this.answered = true;
        this.refused = call.attempts === 0;
        if (threw || live.observed) return false;
        this.rest = toStream(attempt ? this.returned : value);
        subscriber.complete();
        return true;
      };
      const run = (attempt: Attempt): unknown => {
        this.returned = work.run(attempt);
        if (live.observed || isHot(this.returned)) return this.returned;
        // Its outcome cannot be learned without subscribing, so the call steps aside uncounted.
        attempt.withdraw();
        const value = callObservable(resume(lazy, this.returned, attempt.scope));
        call.settle({ outcome: 'ignored', threw: false, value });
        return NEVER;
      };
      const call: ObservableCall = new ObservableCall(runBy(lazy, run), subscriber, takesOver);
      call.start();
    }).subscribe(live);
    const leave = (): void => {
      // An event is to be sent even if its sender does not stay to hear of it.
      const maySend = this.returned ? isHot(this.returned) : habit.hot !== false;
      if (!live.observed && (this.answered || !maySend)) subscription.unsubscribe();
    };
    this.answer = concat(
      live.pipe(finalize(leave)),
      defer(() => this.rest),
    );
  }
}

/**
 * Calls a method that returns an Observable. A method that is known to return cold ones first gives
 * its caller time to subscribe, so that one permit covers both its run and the subscription.
 */
export function callObservableMethod(method: LazyCall, habit: Habit): Observable<unknown> {
  let hot = false;
  const lazy = runBy(method, (attempt) => {
    const returned = method.work.run(attempt);
    hot = isHot(returned);
    habit.hot ||= hot;
    return returned;
  });
  const waits = habit.hot === false;
  let early = waits ? undefined : new EarlyCall(lazy, habit);
  let subscribed = false;
  if (waits) {
    afterMicrotasks(() => {
      if (!subscribed) early = new EarlyCall(lazy, habit);
    });
  }
  return new Observable((subscriber) => {
    // What refused the call, such as a full bulkhead, may be over when a late subscriber comes.
    const joined = (hot || !subscribed) && !(waits && early?.refused) ? early : undefined;
    subscribed = true;
    return (joined?.answer ?? callObservable(lazy)).subscribe(subscriber);
  });
}

/** The method has run already, in `scope`, so its first attempt must not run it again. */
export function resume(lazy: LazyCall, result: unknown, scope: Scope): LazyCall {
  let used = false;
  return runBy(lazy, (attempt) => {
    if (used) return lazy.work.run(attempt);
    used = true;
    if (scope.cancellationDelivered || scope.nested?.size) attempt.scope!.nest(scope);
    return result;
  });
}

const runBy = (lazy: LazyCall, run: Work['run']): LazyCall => ({
  ...lazy,
  work: { ...lazy.work, run },
});
