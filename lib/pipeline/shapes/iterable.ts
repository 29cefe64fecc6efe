import { classifyError } from '../../classify/classify.js';
import { placeOf } from '../../options/values.js';
import { unwatch, watch, watchWeakly } from '../abort-watch.js';
import { BaseCall } from '../call.js';
import { readerLeft } from '../cancellation.js';
import type { Attempt, Result } from '../contracts.js';
import { isAsyncIterable } from '../one-shot.js';
import { NOTHING } from '../result.js';
import { Answer, type Listener } from './answer.js';
import { IdleWatch } from './idle-watch.js';
import { Source, type Step, toIterable } from './source.js';

const ignore = (): void => {};

/** Closing a source whose signal has just been aborted may fail for that alone. */
function unlessAbort(error: unknown): void {
  if (classifyError(error) !== 'ignored') throw error;
}

/** Streams whose reader is away, until the next full garbage collection. */
const held = new Set<IterableCall>();
const afterCollection = new FinalizationRegistry<WeakRef<IterableCall>>((call) =>
  held.delete(call.deref()!),
);

/** One stream. It asks its source for an item only when its reader does. */
export class IterableCall extends BaseCall {
  /** The reader's request, until it is answered. */
  pending?: Answer<Step> = undefined;
  private readonly sources = new Map<Attempt | undefined, Source>();
  private source?: Source = undefined;
  private winner?: Attempt = undefined;
  private idle?: IdleWatch = undefined;
  private heldWeakly = false;
  /** Set at the end, with an error until the reader has heard it. */
  private ending?: { threw: boolean; value: unknown } = undefined;

  first(): Promise<Step> {
    const request = this.request();
    watch(this.circuit.runtime.closed, this);
    this.start();
    return request.promise;
  }

  next(sent: unknown): Promise<Step> {
    const { ending, pending } = this;
    if (pending) return pending.promise.catch(ignore).then(() => this.next(sent));
    const request = this.request();
    if (ending) {
      this.tellEnding(ending);
    } else {
      this.idle?.asked();
      request.follow(this.source!.next(sent), this.reading);
    }
    return request.promise;
  }

  /** Like `break` on the source itself, it waits for the clean-up of a source that is at rest. */
  async leave(): Promise<void> {
    const { source, ending } = this;
    this.end(false, undefined);
    this.ending!.threw = false;
    if (!ending) this.interrupt(readerLeft());
    if (source?.closing && !source.busy) await source.closing.catch(unlessAbort);
  }

  launch(attempt: Attempt): void {
    const source = new Source(
      async () => this.checked(await this.work.run(attempt)),
      attempt.scope,
    );
    const ended = (): void => attempt.end(false, NOTHING);
    this.sources.set(attempt, source);
    attempt.stop = () => void source.close().then(ended, ended);
    this.pending!.follow(source.first(), {
      end(threw, step) {
        if (threw) return attempt.end(true, step);
        if (source.closing) return;
        const { done, value } = step as Step;
        if (done) ended();
        else attempt.emit(value, true);
      },
    });
  }

  protected deliver({ threw, value, attempt }: Result): void {
    if (threw || value === NOTHING) return this.end(threw, threw ? value : undefined);
    if (!attempt) {
      const source = (this.source = new Source(() => toIterable(value)));
      this.track({ cancel: () => void source.close().catch(ignore) });
      this.holdWeakly();
      return this.pending!.follow(source.first(), this.reading);
    }
    this.winner = attempt;
    this.source = this.sources.get(attempt);
    this.idle = new IdleWatch(
      attempt,
      this.options.idleTimeout || Infinity,
      (result) => this.deliver(result),
      () => this.holdWeakly(),
    );
    this.onStep({ done: false, value });
  }

  private readonly reading: Listener = {
    end: (threw, value) => (threw ? this.onError(value) : this.onStep(value as Step)),
  };

  private onStep(step: Step): void {
    this.source!.rest();
    if (this.ending) return;
    if (step.done) {
      this.winner?.end(false, NOTHING);
      return this.end(false, step.value);
    }
    this.idle?.received();
    this.pending?.give(false, step);
    this.pending = undefined;
  }

  private onError(error: unknown): void {
    this.winner?.end(true, error);
    this.end(true, error);
  }

  protected override finish(): void {
    unwatch(this.circuit.runtime.closed, this);
    super.finish();
  }

  /**
   * Nothing says that the reader will come back, and the call may be all that keeps it alive. So
   * the library lets go of the call, after one more full collection: if that finds the reader
   * dropped, the source can still be closed.
   */
  private holdWeakly(): void {
    if (this.ending) return;
    held.add(this);
    afterCollection.register({}, new WeakRef(this));
    if (this.heldWeakly) return;
    this.heldWeakly = true;
    this.finish();
    watchWeakly(this.circuit.runtime.closed, this);
    if (this.work.signal) watchWeakly(this.work.signal, this);
    if (this.enclosing?.running) this.enclosing.nest(this);
  }

  private request(): Answer<Step> {
    return (this.pending = new Answer());
  }

  private end(threw: boolean, value: unknown): void {
    if (this.ending) return;
    this.ending = { threw, value };
    this.idle?.stop();
    held.delete(this);
    if (this.heldWeakly) this.enclosing?.nested?.delete(this);
    else this.finish();
    if (this.pending) this.tellEnding(this.ending);
  }

  private tellEnding({ threw, value }: { threw: boolean; value: unknown }): void {
    const request = this.pending!;
    this.pending = undefined;
    this.ending = { threw: false, value: undefined };
    request.give(threw, threw ? value : { done: true, value });
  }

  /** Work of the wrong kind is the caller's mistake, so it cancels the call and is not counted. */
  private checked(given: unknown): AsyncIterable<unknown> {
    if (isAsyncIterable(given)) return given;
    const reason = new TypeError(
      `${placeOf(this.circuit.name)}: a stream's work must give an async iterable.`,
    );
    this.cancel({ reason });
    throw reason;
  }
}
