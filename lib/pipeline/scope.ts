import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners, setMaxListeners } from 'node:events';
import { follow } from './abort-watch.js';
import { type Cancellation, forNested, type Running, spread } from './cancellation.js';
import { isOpen, openStreamsIn } from './one-shot.js';
import { QueueTime } from './queue-time.js';

/** How long work that ignores its signal keeps its slot, and its hold over nested calls. */
export const ABANDON_AFTER = 60_000;

/** Of the streams that nested calls have returned, an attempt remembers the latest. */
const MAX_OPEN_STREAMS = 100;

const context = new AsyncLocalStorage<Scope | undefined>();
/** On Node 24, looking for a context would double the cost of a plain call. */
let entered = false;

/**
 * The signal of the attempt that this code runs in, at any depth and after any `await`. It is
 * `undefined` where nothing can cancel the work.
 */
export function currentSignal(): AbortSignal | undefined {
  const scope = Scope.current();
  return scope?.nearest(isCancellable) && scope.signal;
}

/** Runs `work` outside any protected call, so that none can cancel the calls that it makes. */
export function detached<T>(work: () => T): T {
  return context.getStore() ? context.run(undefined, work) : work();
}

/** When an attempt's timeout falls due, or a cutoff ahead of that. */
export interface Deadline {
  /** The attempt whose timeout it is. */
  readonly owner: Scope;
  readonly since: number;
  readonly at: number;
  /** By how much the cutoffs of nested calls may precede it. */
  readonly reserveMs: number;
}

/** What work sees of its attempt. Sockets keep it for good, so it holds nothing of the call. */
export class Scope {
  /** Neither ended nor cancelled. */
  running = true;
  /** Once a context is entered, every `await` in the process pays for it. */
  needsContext = false;
  /** Whether anything can cancel the work, be it through an enclosing attempt. */
  cancellable = false;
  /** Whether the work has heard of a cancellation, or will through the signal that it holds. */
  cancellationDelivered = false;
  /** Whether the calls that the work makes are cooperative, unless they say otherwise. */
  cooperative = false;
  startedAt = 0;
  /** 0 where there is none, as after a stream's first item. */
  timeoutMs = 0;
  /** When its call gives up in favour of a fallback. */
  cutoff?: Deadline = undefined;
  /** The protected calls that the work has in flight. Absent until it makes one. */
  nested?: Set<Running> = undefined;
  cancellation?: Cancellation = undefined;
  /** Whether its cancellation was not held against it, as its dependency had under half the time. */
  hadTooLittleTime = false;
  queueTime?: QueueTime = undefined;
  /** What nested calls that heed its signal have returned, and may still be read. */
  private openStreams?: WeakRef<object>[] = undefined;
  private liveUntil = 0;
  private controller?: AbortController = undefined;
  private signalOwner?: Scope = undefined;
  private followsCaller = false;

  constructor(
    readonly circuit?: object,
    public parent?: Scope,
    private readonly callerSignal: AbortSignal | undefined = parent?.running
      ? parent.callerSignal
      : undefined,
  ) {}

  static current(): Scope | undefined {
    return entered ? context.getStore()?.nearest(isLive) : undefined;
  }

  get signal(): AbortSignal {
    this.cancellationDelivered = true;
    return this.signalOwner?.ownSignal() ?? this.ownSignal();
  }

  /** A timer made by the work carries its context for good, but only running work is nested. */
  get live(): boolean {
    return this.running || (this.liveUntil > 0 && performance.now() < this.liveUntil);
  }

  /** How long its nested calls have stood in queues of ours, which is not the dependency's doing. */
  get queuedMs(): number {
    return this.queueTime?.ms ?? 0;
  }

  /** Has `call` cancelled with this attempt. */
  nest(call: Running): void {
    if (this.cancellable) (this.nested ??= new Set()).add(call);
  }

  /** Counts a wait towards `queuedMs`, here and further out. Returns a function for its end. */
  nestedCallWaits(): () => void {
    const times = this.whileRunning().map((scope) => (scope.queueTime ??= new QueueTime()));
    for (const time of times) time.enter();
    return () => times.forEach((time) => time.leave());
  }

  /** Runs `work` with this as its async context, if it needs one. */
  enclose<Args extends unknown[], T>(work: (...args: Args) => T, ...args: Args): T {
    if (!this.needsContext) return work(...args);
    entered = true;
    return context.run(this, work, ...args);
  }

  nearest(matches: (scope: Scope) => boolean): Scope | undefined {
    // oxlint-disable-next-line typescript/no-this-alias -- a chain can be too long for recursion
    let scope: Scope | undefined = this;
    while (scope && !matches(scope)) scope = scope.parent;
    return scope;
  }

  /** Itself and those around it. A cancellation does not pass through an attempt that has ended. */
  whileRunning(): Scope[] {
    const chain: Scope[] = this.running ? [this] : [];
    for (const { parent } of chain) if (parent?.running) chain.push(parent);
    return chain;
  }

  /** For work that only the enclosing attempt can cancel, whose signal also outlasts this one. */
  shareSignal(): void {
    if (!this.parent?.running || !this.parent.cancellable) return;
    this.cancellable = true;
    this.signalOwner = this.enclosingSignalOwner();
  }

  /** The work has returned, perhaps with a response whose body is still to be read. */
  returned(value: unknown): void {
    this.followCaller();
    const owner = this.cancellationDelivered ? this.enclosingSignalOwner() : undefined;
    if (!owner?.running || !owner.cancellable) return;
    const streams = openStreamsIn(value);
    if (streams.length === 0) return;
    // Its own timeout has ended with it, so only the enclosing attempt can end a body that stalls.
    const { controller } = this;
    if (controller && value !== controller.signal) follow(owner.ownSignal(), controller);
    const added = streams.map((stream) => new WeakRef(stream));
    owner.openStreams = [...added, ...(owner.openStreams ?? [])].slice(0, MAX_OPEN_STREAMS);
  }

  /** The cancellation, if it has not reached the work yet. It is given out once. */
  takeCancellation(): Cancellation | undefined {
    if (!this.cancellation || this.cancellationDelivered) return undefined;
    this.cancellationDelivered = true;
    return forNested(this.cancellation);
  }

  end(): void {
    this.running = false;
    this.liveUntil = 0;
    // Calls that each start the next would otherwise make a chain without end.
    this.parent = this.parent?.nearest(isLive);
  }

  /** Work that its caller still waits for is not abandoned, however long it takes. */
  cancel(cancellation: Cancellation, awaited = false): void {
    this.end();
    this.cancellation = cancellation;
    this.liveUntil = awaited ? Infinity : performance.now() + ABANDON_AFTER;
    if (this.nested?.size || this.abortsOpenStream()) this.cancellationDelivered = true;
    spread(cancellation, () => {
      this.controller?.abort(cancellation.reason);
      const passedOn = forNested(cancellation);
      for (const call of this.nested ?? []) call.cancel(passedOn);
    });
  }

  private enclosingSignalOwner(): Scope | undefined {
    return this.signalOwner ?? this.parent?.signalOwner ?? this.parent;
  }

  /** Lets the caller go on aborting what the work has returned, such as a response's body. */
  private followCaller(): void {
    this.followsCaller = true;
    if (this.controller && this.callerSignal) follow(this.callerSignal, this.controller);
  }

  /** A listener alone proves nothing, since `fetch` leaves one behind when it has finished. */
  private abortsOpenStream(): boolean {
    if (!this.controller || getEventListeners(this.controller.signal, 'abort').length === 0) {
      return false;
    }
    const streams = this.openStreams?.map((held) => held.deref()) ?? [];
    return streams.some((stream) => stream && isOpen(stream));
  }

  /** Made on demand, since a signal costs more than all the rest of a call. */
  private ownSignal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      // Any number of nested calls may share it.
      setMaxListeners(Infinity, this.controller.signal);
      if (this.cancellation) this.controller.abort(this.cancellation.reason);
      else if (this.followsCaller) this.followCaller();
    }
    return this.controller.signal;
  }
}

const isLive = (scope: Scope): boolean => scope.live;
const isCancellable = (scope: Scope): boolean => scope.cancellable;
