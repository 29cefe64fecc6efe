import { defer, isObservable, mergeMap, Observable, of, type Subscriber } from 'rxjs';
import type { Attempt } from './attempt.js';
import { Call, type Work } from './call.js';
import type { Gate, Plan } from './gate.js';

/** Any answer as a stream: an Observable as it is, a promise once it settles, a value alone. */
export function toStream(answer: unknown): Observable<unknown> {
  if (isObservable(answer)) return answer;
  const isPromise = typeof (answer as Partial<Promise<unknown>> | undefined)?.then === 'function';
  return isPromise ? defer(() => answer as Promise<unknown>).pipe(mergeMap(toStream)) : of(answer);
}

/** One subscription. Its first value decides, since `firstValueFrom` waits for nothing more. */
class ObservableCall extends Call {
  constructor(
    gate: Gate,
    plan: Plan,
    work: Work,
    private readonly subscriber: Subscriber<unknown>,
  ) {
    super(gate, plan, work);
    subscriber.add(() => {
      this.interrupt('ignored', undefined);
      this.attempt?.stop?.();
      this.finish();
    });
  }

  protected launch(attempt: Attempt): void {
    const { subscriber } = this;
    // Subscribing through a stream of our own lets `stop` reach a source that is still emitting.
    const source = new Observable((inner) => {
      attempt.stop = () => {
        this.gate.safely("an Observable's teardown", () => inner.unsubscribe());
        attempt.freeSlot();
      };
      return attempt.enclose(() => toStream(this.work.run(attempt)).subscribe(inner));
    });
    let emitted = false;
    source.subscribe({
      next: (value) => {
        if (emitted) return subscriber.next(value);
        emitted = !attempt.settled;
        if (emitted) this.conclude(attempt, false, value, false);
      },
      error: (error: unknown) => {
        if (!attempt.settled) return this.conclude(attempt, true, error, true);
        if (!emitted) return;
        attempt.freeSlot();
        subscriber.error(error);
      },
      complete: () => {
        if (attempt.settled && !emitted) return;
        if (!emitted) this.succeedEmpty(attempt);
        attempt.freeSlot();
        subscriber.complete();
      },
    });
  }

  protected resolve(value: unknown): void {
    this.subscriber.next(value);
  }

  protected reject(error: unknown): void {
    this.subscriber.error(error);
  }

  protected recover(fallback: () => unknown): void {
    if (!this.subscriber.closed) defer(() => toStream(fallback())).subscribe(this.subscriber);
  }
}

/** Admits each subscription on its own, through the gate that is right at that moment. */
export const callObservable = (gate: () => Gate, plan: Plan, work: Work): Observable<unknown> =>
  new Observable((subscriber) => {
    if (!subscriber.closed) new ObservableCall(gate(), plan, work, subscriber).start();
  });
