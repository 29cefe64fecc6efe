import { Inject, Optional } from '@nestjs/common';
import type { Observable } from 'rxjs';
import * as v from 'valibot';
import type { CircuitOptions } from '../options/options.js';
import { callback, fields, invalid, isRecord, parse, whole } from '../options/values.js';
import { Catalog } from '../circuits/catalog.js';
import { Circuit } from '../circuits/circuit.js';
import { takeSnapshot } from '../circuits/readings.js';
import { EVENT_TYPES } from '../events/event-bus.js';
import type { CircuitEvent, CircuitEventOf, HistoryEntry, HistoryQuery } from '../types/events.js';
import { MAX_HISTORY } from '../history/history.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import { AppLog } from './app-log.js';
import { Bindings } from './bindings.js';
import { checked } from './features.js';
import { EventLog } from './logging.js';
import { UnusedOptions } from './unused-options.js';

const eventTypeSchema = v.picklist(EVENT_TYPES, `one of ${EVENT_TYPES.join(', ')}`);
const historySchema = fields({
  circuit: v.optional(v.string('a text')),
  limit: v.optional(whole(1, MAX_HISTORY)),
});

function catalogWithDefaults(): Catalog {
  const log = new AppLog('text');
  const catalog = new Catalog({}, undefined, log);
  new EventLog(catalog, log).listen();
  return catalog;
}

/**
 * The app's circuits. Inject it anywhere. In a unit test, `new CircuitBreakerRegistry()` or a
 * provider of this class works without the module, and makes any circuit that it is asked for.
 */
export class CircuitBreakerRegistry {
  /** Every event. Unlike with `on`, what a subscriber throws is reported as RxJS does. */
  readonly events$: Observable<CircuitEvent>;
  readonly #catalog: Catalog;
  readonly #bindings: Bindings;
  readonly #unused: UnusedOptions;
  readonly #standsAlone: boolean;

  /** @internal */
  constructor(
    @Optional() @Inject(Catalog) catalog?: unknown,
    @Optional() @Inject(Bindings) bindings?: unknown,
  ) {
    // A testing module's `useMocker` injects mocks.
    const inApp = catalog instanceof Catalog && bindings instanceof Bindings;
    this.#standsAlone = !inApp;
    this.#catalog = inApp ? catalog : catalogWithDefaults();
    this.#bindings = inApp ? bindings : new Bindings();
    this.#bindings.catalog = this.#catalog;
    this.#unused = new UnusedOptions(this.#catalog.log);
    this.events$ = this.#catalog.bus.stream.asObservable();
  }

  /** Throws for an unknown name, and lists the known ones. */
  get(name: string): Circuit {
    // The module that would have declared it is not part of a unit test.
    if (this.#standsAlone) return this.getOrCreate(name);
    return Circuit.of(this.#catalog.get(name));
  }

  /** The options apply only if the circuit is new, and a warning tells if they differ. */
  getOrCreate(name: string, options?: CircuitOptions): Circuit {
    const catalog = this.#catalog;
    const known = catalog.circuits.get(name);
    if (!known) catalog.declare(name, [checked(name, options ?? {}, 'getOrCreate()')]);
    else if (options) this.#unused.check(known, options);
    return Circuit.of(catalog.get(name));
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
