import { AsyncLocalStorage } from 'node:async_hooks';

/** How long work that ignores its signal keeps its slot, and its hold over nested calls. */
export const ABANDON_AFTER = 60_000;

export interface Cancellation {
  readonly reason: unknown;
  /** For a timeout, when the time that ran out began. */
  readonly since?: number;
}

export interface Running {
  cancel(cancellation: Cancellation): void;
}

const context = new AsyncLocalStorage<Scope>();

/**
 * The signal of the attempt that this code runs in, at any depth and after any `await`. It is
 * `undefined` where nothing can cancel the work.
 */
export function currentSignal(): AbortSignal | undefined {
  return Scope.current()?.signal;
}

/** What work sees of its attempt. Sockets keep it for good, so it holds nothing of the call. */
export class Scope {
  running = true;
  /** Once a context is entered, every `await` in the process pays for it. */
  needsContext = false;
  cancellation?: Cancellation;
  nested?: Set<Running>;
  private liveUntil = 0;
  private controller?: AbortController;

  constructor(private parent?: Scope) {}

  static current(): Scope | undefined {
    return context.getStore()?.nearest(isLive);
  }

  /** Made on demand, since a signal costs more than all the rest of a call. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.cancellation) this.controller.abort(this.cancellation.reason);
    return this.controller.signal;
  }

  /** A timer made by the work carries its context for good, but only running work is nested. */
  get live(): boolean {
    return this.running || (this.liveUntil > 0 && performance.now() < this.liveUntil);
  }

  enclose<T>(work: () => T): T {
    return context.run(this, work);
  }

  nearest(matches: (scope: Scope) => boolean): Scope | undefined {
    return matches(this) ? this : this.parent?.nearest(matches);
  }

  end(): void {
    this.running = false;
    this.liveUntil = 0;
    // Calls that each start the next would otherwise make a chain without end.
    this.parent = this.parent?.nearest(isLive);
  }

  cancel(cancellation: Cancellation): void {
    this.end();
    this.cancellation = cancellation;
    this.liveUntil = performance.now() + ABANDON_AFTER;
    this.controller?.abort(cancellation.reason);
    for (const call of this.nested ?? []) call.cancel(cancellation);
  }
}

const isLive = (scope: Scope): boolean => scope.live;
