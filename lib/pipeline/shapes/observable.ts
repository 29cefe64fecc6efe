import { defer, isObservable, mergeMap, Observable, of, type Subscriber } from 'rxjs';
import type { CallSettings } from '../../options/schema.js';
import { BaseCall } from '../call.js';
import type { Attempt, PipelineCircuit, Result, Work } from '../contracts.js';
import { NOTHING } from '../verdict.js';

/** Any answer as a stream: an Observable as it is, a promise once it settles, a value alone. */
export function toStream(answer: unknown): Observable<unknown> {
  if (isObservable(answer)) return answer;
  const isPromise = typeof (answer as Partial<Promise<unknown>> | undefined)?.then === 'function';
  return isPromise ? defer(() => answer as Promise<unknown>).pipe(mergeMap(toStream)) : of(answer);
}

/** One subscription. Its first value decides, since `firstValueFrom` waits for nothing more. */
class ObservableCall extends BaseCall {
  private winner?: Attempt;

  constructor(
    circuit: PipelineCircuit,
    options: CallSettings,
    work: Work,
    private readonly subscriber: Subscriber<unknown>,
  ) {
    super(circuit, options, work);
    subscriber.add(() => {
      this.cancel({ reason: undefined });
      this.finish();
    });
  }

  launch(attempt: Attempt): void {
    const { subscriber } = this;
    const end = this.bind((threw: boolean, value: unknown) => attempt.end(threw, value));
    // Subscribing through a stream of our own lets `stop` reach a source that is still emitting.
    new Observable((inner) => {
      attempt.stop = () => {
        this.circuit.safely("an Observable's teardown", () => inner.unsubscribe());
        attempt.release();
      };
      return attempt.scope.enclose(() => toStream(this.work.run(attempt)).subscribe(inner));
    }).subscribe({
      next: (value) => {
        if (this.winner === attempt) subscriber.next(value);
        else if (!attempt.answered) this.bind(() => attempt.emit(value))();
      },
      error: (error: unknown) => {
        end(true, error);
        if (this.winner === attempt) subscriber.error(error);
      },
      complete: () => {
        end(false, NOTHING);
        if (this.winner === attempt) subscriber.complete();
      },
    });
  }

  protected deliver({ kind, threw, value, attempt }: Result): void {
    const { subscriber } = this;
    if (threw) return subscriber.error(value);
    if (kind === 'fallback') return void toStream(value).subscribe(subscriber);
    this.winner = attempt;
    if (value !== NOTHING) subscriber.next(value);
  }
}

/** Admits each subscription on its own, through the circuit that is right at that moment. */
export const callObservable = (
  circuit: () => PipelineCircuit,
  options: CallSettings,
  work: Work,
): Observable<unknown> =>
  new Observable((subscriber) => {
    if (!subscriber.closed) new ObservableCall(circuit(), options, work, subscriber).start();
  });
