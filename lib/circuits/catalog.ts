import type { ParsedOptions } from '../settings/definitions.js';
import { secondsWarnings } from '../options/bare-seconds.js';
import { placeOf } from '../options/values.js';
import { EventBus, type Log } from '../events/event-bus.js';
import { History } from '../history/history.js';
import { Runtime } from '../pipeline/runtime.js';
import { HalfOpenTimers } from './half-open-timers.js';
import { NamedCircuit, type AppServices } from './named-circuit.js';
import { type Declared, OptionLayers } from './option-layers.js';
import type { DurationObserver } from './partition.js';
import { RECORDED_EVENTS } from './recorder.js';
import type { CircuitStore, StoreHost, StoreSession } from './store.js';

const MAX_CIRCUITS = 10_000;
const NAMES_IN_ERROR = 50;

/** One app's circuits, and what they share. The registry is its public face. */
export class Catalog implements AppServices, StoreHost {
  readonly circuits = new Map<string, NamedCircuit>();
  readonly halfOpenTimers = new HalfOpenTimers(() =>
    [...this.circuits.values()].flatMap((circuit) => circuit.partitions()),
  );
  readonly runtime = new Runtime();
  /** Whether `inject` may be used. */
  allowFaults = false;
  /** Without it, every call goes straight to its work. */
  enabled = true;
  readonly bus: EventBus;
  readonly history = new History(() => this.circuits.forEach(({ recorder }) => recorder.review()));
  readonly store: StoreSession | undefined;
  durationObservers: readonly DurationObserver[] = [];

  constructor(
    private readonly defaults: ParsedOptions,
    store: CircuitStore | undefined,
    readonly log: Log,
  ) {
    this.bus = new EventBus(log, this.runtime.lag);
    for (const type of RECORDED_EVENTS) {
      this.bus.on(type, (event) => this.get(event.circuit).recorder.heard(event));
    }
    this.store = store?.connect(this);
    this.history.store = this.store?.history;
    this.runtime.quotas = this.store?.quotas;
  }

  get(name: string): NamedCircuit {
    const circuit = this.circuits.get(name);
    if (circuit) return circuit;
    const names = [...this.circuits.keys()].map((known) => JSON.stringify(known));
    const more = names.length > NAMES_IN_ERROR ? ', …' : '';
    const known = names.slice(0, NAMES_IN_ERROR).join(', ') + more || 'none';
    throw new RangeError(`${placeOf(name)} is not known. Known circuits: ${known}.`);
  }

  /** Creates the circuit, or adds to its options. They are judged together, once all are in. */
  declare(name: string, declarations: readonly Declared[]): NamedCircuit {
    for (const { written, place } of declarations)
      this.warnOfSeconds(`${placeOf(name)} in ${place}`, written);
    const known = this.circuits.get(name);
    if (known) {
      known.declare(declarations);
      return known;
    }
    if (this.circuits.size >= MAX_CIRCUITS) {
      throw new RangeError(
        `${placeOf(name)} would exceed ${MAX_CIRCUITS} circuits. Use keys for tenants or hosts.`,
      );
    }
    const layers = new OptionLayers(name, this.defaults).declare(declarations);
    const circuit = new NamedCircuit(name, layers, this);
    this.circuits.set(name, circuit);
    circuit.root.observer = this.store?.created(circuit.root);
    return circuit;
  }

  /** Returns a function that ends the observation. */
  observeDurations(observer: DurationObserver): () => void {
    const guarded: DurationObserver = (circuit, outcome, durationMs) =>
      this.bus.safely('Recording a duration', () => observer(circuit, outcome, durationMs));
    this.durationObservers = [...this.durationObservers, guarded];
    return () => {
      this.durationObservers = this.durationObservers.filter((other) => other !== guarded);
    };
  }

  async close(): Promise<void> {
    this.runtime.close();
    for (const { recorder } of this.circuits.values()) recorder.close();
    await this.store?.stop();
    this.halfOpenTimers.clear();
    this.bus.close();
  }

  warnOfSeconds(place: string, written: unknown): void {
    for (const warning of secondsWarnings(place, written)) this.bus.warn(warning);
  }
}
