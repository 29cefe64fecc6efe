import { defer, type Observable, type ObservedValueOf } from 'rxjs';
import type { CircuitState } from '../breaker/state.js';
import type { Attempt, Work } from '../pipeline/contracts.js';
import { Scope } from '../pipeline/scope.js';
import { callObservable } from '../pipeline/shapes/observable.js';
import { callPlain, isPlain } from '../pipeline/shapes/plain.js';
import { callPromise } from '../pipeline/shapes/promise.js';
import type { OptionsInEffect } from '../options/in-effect.js';
import type { CircuitOptions, ExecuteOptions } from '../options/options.js';
import {
  type CallSettings,
  circuitSchema,
  executeSchema,
  MAX_REASON_LENGTH,
  reasonSchema,
} from '../options/schema.js';
import { invalid, parse } from '../options/values.js';
import type { Partition } from './partition.js';
import { keyText } from './key.js';
import type { NamedCircuit } from './named-circuit.js';
import { placeOf } from './option-layers.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import type { ManualAction } from './store.js';

/** What the work given to `execute` receives. */
export interface AttemptContext {
  /** Aborts when this attempt times out or is cancelled. Pass it to the client. */
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
}

class Context implements AttemptContext {
  readonly attempt: number;
  #scope?: Scope;

  constructor(source?: Attempt) {
    this.attempt = source?.number ?? 1;
    this.#scope = source?.scope;
  }

  get signal(): AbortSignal {
    return (this.#scope ??= new Scope()).signal;
  }
}

const NO_ARGUMENTS: readonly unknown[] = [];
const NO_OPTIONS: CallSettings = {};

/** A named circuit, or one key of it. It stays valid for as long as the app runs. */
export class Circuit {
  readonly name: string;
  /** The key, on a keyed circuit. */
  readonly key: string | undefined;
  readonly #named: NamedCircuit;

  private constructor(named: NamedCircuit, key: string | undefined) {
    this.name = named.name;
    this.key = key;
    this.#named = named;
  }

  /** @internal */
  static of(named: NamedCircuit, key?: string): Circuit {
    return (named.partition(key).handle ??= new Circuit(named, key)) as Circuit;
  }

  get state(): CircuitState {
    return this.#partition().breaker.phaseAt(performance.now()).state;
  }

  /** Runs `work` through the circuit. */
  execute<Result, Fallback = never>(
    work: (context: AttemptContext) => Result,
    options?: ExecuteOptions<Fallback>,
  ): Promise<Awaited<Result | Fallback>> {
    try {
      const settings = this.#settings(options);
      const checked = this.#work(work);
      const partition = this.#partition();
      const call = isPlain(partition, settings)
        ? callPlain(partition, work, undefined, new Context())
        : callPromise(partition, settings, checked);
      return call as Promise<Awaited<Result | Fallback>>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Runs `work` through the circuit, once for each subscription. */
  execute$<Value, Fallback = never>(
    work: (context: AttemptContext) => Observable<Value>,
    options?: ExecuteOptions<Fallback>,
  ): Observable<
    Value | (Fallback extends Observable<unknown> ? ObservedValueOf<Fallback> : Awaited<Fallback>)
  > {
    return defer(() =>
      callObservable(() => this.#partition(), this.#settings(options), this.#work(work)),
    ) as Observable<Value>;
  }

  /** Opens now, keys included, and recovers as usual. It does nothing under an override. */
  trip(reason?: string): void {
    this.#act('trip', reason);
  }

  /** Stays open until `reset`: a kill switch. It covers every key. */
  forceOpen(reason?: string): void {
    this.#act('force-open', reason);
  }

  /** Stays closed until `reset`. It covers every key. */
  forceClosed(reason?: string): void {
    this.#act('force-closed', reason);
  }

  /** Closes, clears the counters and lifts the override. A key keeps an override of its own. */
  reset(reason?: string): void {
    this.#act('reset', reason);
  }

  /** Ends the wait of an open circuit and its keys, on this instance: the next calls are probes. */
  probeNow(reason?: string): void {
    this.#named.probeNow(this.key, { reason: this.#reason(reason) });
  }

  /** Changes the options given, all or none, on this instance. The state stays as it is. */
  configure(options: CircuitOptions, reason?: string): void {
    const place = placeOf(this.name);
    if (this.key !== undefined) {
      throw invalid(place, 'key', this.key, 'left out, as all keys share the same options');
    }
    this.#named.configure(parse(circuitSchema, options, place), this.#reason(reason));
  }

  /** The circuit of one tenant, host or shard. */
  forKey(key: string | number): Circuit {
    return Circuit.of(this.#named, keyText(key));
  }

  /** The options in effect, as plain JSON. A method's or a call's own are not among them. */
  options(): OptionsInEffect {
    return this.#named.options();
  }

  snapshot(): CircuitSnapshot {
    return this.#named.snapshot(this.#partition());
  }

  /** Looked up each time, since a key may have been evicted. */
  #partition(): Partition {
    return this.#named.partition(this.key);
  }

  #settings(options: unknown): CallSettings {
    return options === undefined ? NO_OPTIONS : parse(executeSchema, options, placeOf(this.name));
  }

  #work(work: (context: AttemptContext) => unknown): Work {
    if (typeof work !== 'function') throw invalid(placeOf(this.name), 'work', work, 'a function');
    return { self: undefined, args: NO_ARGUMENTS, run: (attempt) => work(new Context(attempt)) };
  }

  #reason(reason: unknown): string | undefined {
    return parse(reasonSchema, reason, placeOf(this.name), 'reason')?.slice(0, MAX_REASON_LENGTH);
  }

  #act(action: ManualAction['action'], reason: unknown): void {
    this.#named.obey(this.key, { action, reason: this.#reason(reason) });
  }
}
