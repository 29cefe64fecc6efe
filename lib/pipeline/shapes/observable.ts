import { defer, isObservable, mergeMap, Observable, of, type Subscriber } from 'rxjs';
import { unwatch, watch } from '../abort-watch.js';
import { BaseCall } from '../call.js';
import { readerLeft } from '../cancellation.js';
import type { Attempt, LazyCall, Result } from '../contracts.js';
import { NOTHING } from '../result.js';
import { IdleWatch } from './idle-watch.js';

/** Any answer as a stream: an Observable as it is, a promise once it settles, a value alone. */
export function toStream(answer: unknown): Observable<unknown> {
  if (isObservable(answer)) return answer;
  const isPromise = typeof (answer as Partial<Promise<unknown>> | undefined)?.then === 'function';
  return isPromise ? defer(() => answer as Promise<unknown>).pipe(mergeMap(toStream)) : of(answer);
}

/**
 * One subscription. Its first value decides, since `firstValueFrom` waits for nothing more. With
 * `idleTimeout` it is a stream, and is judged at its end.
 */
export class ObservableCall extends BaseCall {
  private readonly idleTimeout: number | false;
  private winner?: Attempt = undefined;
  private idle?: IdleWatch = undefined;

  constructor(
    lazy: LazyCall,
    private readonly subscriber: Subscriber<unknown>,
    /** Sees the result first, and says whether it has dealt with it. */
    private readonly takesOver?: (result: Result) => boolean,
  ) {
    super(lazy.circuit(), lazy.plan, lazy.work, true);
    this.idleTimeout = this.options.idleTimeout;
    if (this.idleTimeout) watch(this.circuit.runtime.closed, this);
    subscriber.add(() => this.unsubscribed());
  }

  launch(attempt: Attempt): void {
    const { subscriber } = this;
    // A source emits in any context, and what follows must run in the caller's.
    this.keepContext();
    const ended = (threw: boolean, value: unknown): void =>
      this.inContext(() => {
        attempt.end(threw, value);
        if (this.winner !== attempt || attempt.cancelled) return;
        if (threw) subscriber.error(value);
        else subscriber.complete();
      });
    // Subscribing through a stream of our own lets `stop` reach a source that is still emitting.
    new Observable((inner) => {
      attempt.stop = () => {
        this.circuit.safely("an Observable's teardown", () => inner.unsubscribe());
        attempt.release();
      };
      return attempt.scope.enclose(() => toStream(this.work.run(attempt)).subscribe(inner));
    }).subscribe({
      next: (value) => {
        if (!attempt.answered) this.inContext(() => attempt.emit(value, !!this.idleTimeout));
        else if (this.winner !== attempt || attempt.cancelled) return;
        else if (this.idle) this.inContext(() => this.pass(value));
        else subscriber.next(value);
      },
      error: (error: unknown) => ended(true, error),
      complete: () => ended(false, NOTHING),
    });
  }

  protected deliver(result: Result): void {
    const { threw, value, attempt } = result;
    const { subscriber, idleTimeout } = this;
    if (!threw && attempt) this.winner = attempt;
    if (this.takesOver?.(result)) return;
    if (threw) return subscriber.error(value);
    if (!attempt) return void toStream(value).subscribe(subscriber);
    if (value === NOTHING) return;
    if (idleTimeout) this.idle = new IdleWatch(attempt, idleTimeout, (end) => this.deliver(end));
    this.pass(value);
  }

  private pass(value: unknown): void {
    this.subscriber.next(value);
    this.idle?.asked();
  }

  private unsubscribed(): void {
    this.idle?.stop();
    if (this.idleTimeout) unwatch(this.circuit.runtime.closed, this);
    if (!this.answered || this.winner?.scope.running) this.interrupt(readerLeft());
    else this.winner?.stop?.();
    this.finish();
  }
}

/** Admits each subscription on its own. */
export const callObservable = (lazy: LazyCall): Observable<unknown> =>
  new Observable((subscriber) => {
    if (!subscriber.closed) new ObservableCall(lazy, subscriber).start();
  });
