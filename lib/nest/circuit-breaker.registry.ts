import type { Observable } from 'rxjs';
import * as v from 'valibot';
import type { CircuitOptions } from '../options/options.js';
import { callback, invalid, isRecord, parse } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import { Circuit } from '../circuits/circuit.js';
import { takeSnapshot } from '../circuits/readings.js';
import { EVENT_TYPES } from '../events/event-bus.js';
import type { CircuitEvent, CircuitEventOf, HistoryEntry, HistoryQuery } from '../events/events.js';
import { historySchema } from '../events/history.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import type { AppLog } from './app-log.js';
import type { Bindings } from './bindings.js';
import { UnusedOptions } from './unused-options.js';

const eventTypeSchema = v.picklist(EVENT_TYPES, `one of ${EVENT_TYPES.join(', ')}`);

/** The app's circuits. Inject it anywhere. */
export class CircuitBreakerRegistry {
  /** Every event. Unlike with `on`, what a subscriber throws is reported as RxJS does. */
  readonly events$: Observable<CircuitEvent>;
  readonly #catalog: Catalog;
  readonly #bindings: Bindings;
  readonly #unused: UnusedOptions;

  /** @internal */
  constructor(catalog: Catalog, bindings: Bindings, log: AppLog) {
    this.#catalog = catalog;
    this.#bindings = bindings;
    this.#unused = new UnusedOptions(log);
    this.events$ = catalog.bus.stream.asObservable();
  }

  /** Throws for an unknown name, and lists the known ones. */
  get(name: string): Circuit {
    return Circuit.of(this.#catalog.get(name));
  }

  /** The options apply only if the circuit is new, and a warning tells if they differ. */
  getOrCreate(name: string, options?: CircuitOptions): Circuit {
    const catalog = this.#catalog;
    const known = catalog.circuits.get(name);
    if (!known) catalog.declare(name, [catalog.check(name, options ?? {}, 'getOrCreate()')]);
    else if (options) this.#unused.check(known, options);
    return this.get(name);
  }

  has(name: string): boolean {
    return this.#catalog.circuits.has(name);
  }

  list(): CircuitSnapshot[] {
    return [...this.#catalog.circuits.values()].map((circuit) => takeSnapshot(circuit));
  }

  /** Protects the decorated methods of an instance that Nest did not construct. */
  bind<Instance extends object>(instance: Instance): Instance {
    if (!isRecord(instance)) throw invalid('bind()', 'instance', instance, 'an object');
    this.#bindings.bind(instance);
    return instance;
  }

  /** Returns a function that unsubscribes. A listener that throws or rejects is only logged. */
  on<Type extends CircuitEvent['type']>(
    type: Type,
    listener: (event: CircuitEventOf<Type>) => unknown,
  ): () => void {
    parse(eventTypeSchema, type, 'on()', 'type');
    parse(callback(), listener, 'on()', 'listener');
    const stopListening = this.#catalog.bus.on(type, listener);
    if (type !== 'half-opened') return stopListening;
    const stopTimers = this.#catalog.halfOpenTimers.start();
    return () => {
      stopListening();
      stopTimers();
    };
  }

  /** Whether the manual actions so far have reached the store, within 1 s. True without one. */
  async synced(): Promise<boolean> {
    return this.#catalog.store?.synced() ?? true;
  }

  /** State changes and manual actions, newest first. */
  async history(query: HistoryQuery = {}): Promise<HistoryEntry[]> {
    return this.#catalog.history.read(parse(historySchema, query, 'history()'));
  }
}
