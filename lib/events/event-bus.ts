import { EventEmitter } from 'node:events';
import { Subject } from 'rxjs';
import { detached } from '../pipeline/scope.js';
import type { EventLoopLag } from '../pipeline/event-loop-lag.js';
import { ListenerLoopGuard, type Origin } from './listener-loop-guard.js';
import type { CircuitEvent, CircuitEventOf } from '../types/events.js';
import { summarize, withStack } from './failure-summary.js';
import { PerMinute } from './per-minute.js';

export const EVENT_TYPES = [
  'opened',
  'half-opened',
  'closed',
  'limited',
  'unlimited',
  'action',
  'refused',
  'timeout',
  'retry',
  'wait',
  'hedge',
  'fallback',
  'store',
] as const satisfies CircuitEvent['type'][];

export interface Log {
  log(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

type Listener = (event: CircuitEvent) => unknown;

const whoseEvent = (event?: CircuitEvent): string =>
  event && 'circuit' in event
    ? ` The event came from circuit ${JSON.stringify(event.circuit)}.`
    : '';

/** Delivers events to listeners, and logs what users' functions throw, so that no call fails for it. */
export class EventBus {
  readonly stream = new Subject<CircuitEvent>();
  private readonly listeners = new EventEmitter().setMaxListeners(Infinity);
  private readonly pending: { event: CircuitEvent; origin?: Origin }[] = [];
  private readonly logLimit = new PerMinute();
  private batching = false;
  private readonly loopGuard: ListenerLoopGuard;

  constructor(
    private readonly log: Log,
    lag: EventLoopLag,
  ) {
    this.loopGuard = new ListenerLoopGuard(lag);
  }

  on<Type extends CircuitEvent['type']>(
    type: Type,
    listener: (event: CircuitEventOf<Type>) => unknown,
  ): () => void {
    const own: Listener = (event) => listener(event as CircuitEventOf<Type>);
    this.listeners.on(type, own);
    return () => this.listeners.off(type, own);
  }

  close(): void {
    this.stream.complete();
  }

  wants(type: CircuitEvent['type']): boolean {
    return this.stream.observed || this.listeners.listenerCount(type) > 0;
  }

  emit(event: CircuitEvent, origin?: Origin): void {
    this.batch(() => this.pending.push({ event, origin }));
  }

  /** For what happens to a single call, which a listener's own calls can cause without end. */
  emitForCall(event: CircuitEvent): void {
    const origin = this.loopGuard.trace();
    if (origin) return this.emit(event, origin);
    this.warnOf(
      'listener loop',
      'A listener makes protected calls whose events call it again. ' +
        'Such events are counted, but no longer delivered. ' +
        `Have the listener skip the events of the circuit that it calls.${whoseEvent(event)}`,
    );
  }

  /** At most once a minute for each message. */
  warn(message: string, error?: unknown): void {
    if (!this.logLimit.isFirst(message)) return;
    this.log.warn(error === undefined ? message : `${message} ${withStack(error)}`);
  }

  /** At most once a minute for each topic, for a message that varies. */
  warnOf(topic: string, message: string): void {
    if (this.logLimit.isFirst(topic)) this.log.warn(message);
  }

  /**
   * Holds events back until `change` has finished. Events that a listener causes are queued behind
   * them, so that all listeners get events in the same order.
   */
  batch(change: () => void): void {
    if (this.batching) return change();
    this.batching = true;
    try {
      change();
    } finally {
      for (const { event, origin } of this.pending) {
        const deliver = (): void => detached(() => this.deliver(event));
        if (origin) this.loopGuard.within(origin, deliver);
        else deliver();
      }
      this.pending.length = 0;
      this.batching = false;
    }
  }

  /** Runs a user's function. If it throws or rejects, that is logged, and there is no result. */
  safely<T>(what: string, run: () => T, event?: CircuitEvent): T | undefined {
    try {
      const result = run();
      if (typeof (result as Partial<Promise<T>> | undefined)?.catch !== 'function') return result;
      (result as Promise<T>).catch((error: unknown) => this.logError(what, error, event));
    } catch (error) {
      this.logError(what, error, event);
    }
    return undefined;
  }

  private deliver(event: CircuitEvent): void {
    for (const listener of this.listeners.listeners(event.type) as Listener[]) {
      this.safely(`A listener for '${event.type}'`, () => listener(event), event);
    }
    this.stream.next(event);
  }

  /** At most once a minute for each function, as it may throw on every call. */
  private logError(what: string, error: unknown, event?: CircuitEvent): void {
    if (!this.logLimit.isFirst(what)) return;
    const { name, message } = summarize(error);
    const thrown = JSON.stringify(`${name}: ${message}`);
    this.log.error(`${what} threw, and the error was ignored: ${thrown}.${whoseEvent(event)}`);
  }
}
