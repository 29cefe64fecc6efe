import { defer, type Observable, type ObservedValueOf } from 'rxjs';
import type { CircuitState } from '../breaker/state.js';
import type { LazyCall } from '../pipeline/contracts.js';
import { callObservable } from '../pipeline/shapes/observable.js';
import { callPromise } from '../pipeline/shapes/promise.js';
import { Plan } from '../settings/call-plan.js';
import { parseExecuteOptions } from '../settings/execute-options.js';
import type { OptionsInEffect } from '../options/in-effect.js';
import { Reader } from '../pipeline/shapes/reader.js';
import type { CircuitOptions, ExecuteOptions, FaultOptions } from '../options/options.js';
import { circuitSchema, faultSchema, MAX_REASON_LENGTH, reasonSchema } from '../settings/schema.js';
import { invalid, parse } from '../options/values.js';
import type { Partition } from './partition.js';
import { type AttemptContext, FunctionWork, onlyAttempt } from './function-work.js';
import { keyText } from './key.js';
import { injectFault, probeNow } from './local-actions.js';
import type { NamedCircuit } from './named-circuit.js';
import { optionsInEffect, takeSnapshot } from './readings.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import type { ManualAction } from './manual-control.js';

/** The items that a stream's fallback stands for. */
export type FallbackItem<Answer> = Answer extends string | ArrayBufferView
  ? Answer
  : Answer extends AsyncIterable<infer Item> | Iterable<infer Item>
    ? Item
    : Exclude<Answer, void>;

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

  /** @internal */
  static namedOf(circuit: Circuit): NamedCircuit {
    return circuit.#named;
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
      const plan = this.#plan(options);
      if (!this.#named.app.enabled)
        return Promise.resolve(this.#work(work)(onlyAttempt(options?.signal)));
      const partition = this.#partition();
      const wrapped = new FunctionWork(this.#work(work), options?.signal, partition);
      return callPromise(partition, plan, wrapped) as Promise<Awaited<Result | Fallback>>;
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
    return defer(() => {
      const lazy = this.#lazy(work, options);
      return this.#named.app.enabled ? callObservable(lazy) : work(onlyAttempt(options?.signal));
    }) as Observable<Value>;
  }

  /** Reads the async iterable that `work` gives through the circuit, from the first `next()`. */
  stream<Item, Fallback = never>(
    work: (context: AttemptContext) => AsyncIterable<Item> | PromiseLike<AsyncIterable<Item>>,
    options?: ExecuteOptions<Fallback>,
  ): AsyncIterableIterator<Item | FallbackItem<Awaited<Fallback>>> {
    const lazy = this.#lazy(work, options);
    async function* unprotected(): AsyncIterableIterator<Item> {
      yield* await work(onlyAttempt(options?.signal));
    }
    return this.#named.app.enabled
      ? (new Reader(lazy) as AsyncIterableIterator<Item>)
      : unprotected();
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

  /** Closes, clears the window and lifts the override. A key keeps an override of its own. */
  reset(reason?: string): void {
    this.#act('reset', reason);
  }

  /** Ends the wait of an open circuit and its keys, on this instance: the next calls are probes. */
  probeNow(reason?: string): void {
    probeNow(this.#named, this.key, { reason: this.#reason(reason) });
  }

  /** Makes attempts fail or lag on this instance, until `false` or `reset`. Needs `allowFaults`. */
  inject(fault: FaultOptions | false, reason?: string): void {
    const settings = parse(faultSchema, fault, this.#named.place, 'fault');
    const by = { reason: this.#reason(reason) };
    // On the whole circuit, that ends the faults of its keys too.
    if (!settings) this.#named.faults.end(this.key);
    injectFault(this.#named, this.key, settings, by);
  }

  /** Changes the options given, all or none, on this instance. The state stays as it is. */
  configure(options: CircuitOptions, reason?: string): void {
    const { place } = this.#named;
    if (this.key !== undefined) {
      throw invalid(place, 'key', this.key, 'left out, as all keys share the same options');
    }
    this.#named.configure(parse(circuitSchema, options, place), this.#reason(reason));
  }

  /** The circuit of one tenant, host or shard. */
  forKey(key: string | number): Circuit {
    return Circuit.of(this.#named, keyText(key));
  }

  /** The circuit of each key that is kept, oldest first. On a key's own circuit, there are none. */
  keys(): Circuit[] {
    if (this.key !== undefined) return [];
    return this.#named.keyPartitions().map(({ key }) => Circuit.of(this.#named, key));
  }

  /** The options in effect, as plain JSON. A method's or a call's own are not among them. */
  options(): OptionsInEffect {
    return optionsInEffect(this.#named);
  }

  snapshot(): CircuitSnapshot {
    return takeSnapshot(this.#named, this.#partition());
  }

  /** Looked up each time, since a key may have been evicted. */
  #partition(): Partition {
    return this.#named.partition(this.key);
  }

  #plan(options: unknown): Plan {
    const { defaultPlan, place, settings } = this.#named;
    if (options === undefined) return defaultPlan;
    const plan = new Plan(parseExecuteOptions(options, place));
    plan.assertConsistent(settings, place);
    return plan;
  }

  #lazy(given: (context: AttemptContext) => unknown, options?: ExecuteOptions<unknown>): LazyCall {
    const work = new FunctionWork(this.#work(given), options?.signal);
    return { circuit: () => this.#partition(), plan: this.#plan(options), work };
  }

  #work<Work>(work: Work): Work {
    if (typeof work !== 'function') throw invalid(this.#named.place, 'work', work, 'a function');
    return work;
  }

  #reason(reason: unknown): string | undefined {
    return parse(reasonSchema, reason, this.#named.place, 'reason')?.slice(0, MAX_REASON_LENGTH);
  }

  #act(action: ManualAction['action'], reason: unknown): void {
    this.#named.obey(this.key, { action, reason: this.#reason(reason) });
  }
}
