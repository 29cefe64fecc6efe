import type { Transition } from '../breaker/state.js';
import { RetryBudget } from '../pipeline/retry-budget.js';
import type { Runtime } from '../pipeline/runtime.js';
import { Faults } from './faults.js';
import { Plan } from '../settings/call-plan.js';
import type { ParsedOptions, Settings } from '../settings/definitions.js';
import { merge } from '../settings/settings.js';
import { invalid, quote, placeOf } from '../options/values.js';
import { windowsIn } from '../policies/rate-limit/options.js';
import { type DurationObserver, Partition, type PartitionOwner } from './partition.js';
import type { EventBus } from '../events/event-bus.js';
import type { History } from '../history/history.js';
import type { HalfOpenTimers } from './half-open-timers.js';
import { KeyTable } from './key-table.js';
import { type ManualAction, ManualControl } from './manual-control.js';
import type { Declared, OptionLayers } from './option-layers.js';
import { actionEvent } from '../events/reports.js';
import { Recorder } from './recorder.js';
import type { SharedCircuit, StoreSession } from './store.js';
import { Tally } from '../events/tally.js';

export interface AppServices {
  readonly bus: EventBus;
  readonly history: History;
  readonly runtime: Runtime;
  readonly enabled: boolean;
  readonly allowFaults: boolean;
  readonly store: StoreSession | undefined;
  readonly durationObservers: readonly DurationObserver[];
  readonly halfOpenTimers: HalfOpenTimers;
}

/** A circuit by its name: its options, its own partition, and a partition for each key. */
export class NamedCircuit implements PartitionOwner, SharedCircuit {
  /** How errors and logs name it. */
  readonly place: string;
  settings: Settings;
  readonly budget = new RetryBudget();
  readonly tally = new Tally();
  /** For calls that have no options of their own. */
  readonly defaultPlan = new Plan({});
  readonly faults = new Faults();
  readonly bus: EventBus;
  readonly runtime: Runtime;
  readonly root: Partition;
  readonly recorder: Recorder;
  /** Keys that are open or half-open. */
  openKeys = 0;
  /** Times that the circuit itself left closed, other than by force. */
  outages = 0;
  readonly control = new ManualControl();
  private readonly keys = new KeyTable<Partition>();

  constructor(
    readonly name: string,
    public layers: OptionLayers,
    readonly app: AppServices,
  ) {
    this.place = placeOf(name);
    this.bus = app.bus;
    this.runtime = app.runtime;
    this.settings = this.resolve(layers);
    this.root = new Partition(this, undefined);
    this.recorder = new Recorder(this, app.history);
  }

  get keyCount(): number {
    return this.keys.members.size;
  }

  partitions(): Partition[] {
    return [this.root, ...this.keyPartitions()];
  }

  /** Without the circuit's own. */
  keyPartitions(): Partition[] {
    return [...this.keys.members.values()];
  }

  peek(key: string | undefined): Partition | undefined {
    return key === undefined ? this.root : this.keys.members.get(key);
  }

  partition(key: string | undefined): Partition {
    return this.peek(key) ?? this.addKey(key!);
  }

  declare(declarations: readonly Declared[]): void {
    this.useLayers(this.layers.declare(declarations));
  }

  configure(options: ParsedOptions, reason: string | undefined): void {
    this.useLayers(this.layers.configure(options));
    const change = { action: 'configure', reason, options: quote(merge(options)) } as const;
    this.bus.emit(actionEvent(this.root, change));
  }

  /** Takes a manual action that the fleet shares, on one key or on the whole circuit. */
  obey(key: string | undefined, manual: ManualAction): void {
    const { action, reason, actor, instance } = manual;
    this.bus.batch(() => {
      const partition = this.partition(key);
      if (action === 'trip' && partition.breaker.override) return;
      if (instance === undefined) this.control.assertRoom(partition, manual);
      this.bus.emit(actionEvent(partition, { action, reason, actor, instance }));
      if (action === 'reset') this.faults.end(key);
      if (action === 'reset' && key === undefined) this.budget.refill();
      this.control.apply(manual, partition, key === undefined ? this.keyPartitions() : []);
      if (instance === undefined) this.app.store?.acted(partition, manual);
    });
  }

  callEnded(partition: Partition): void {
    if (partition === this.root) return;
    this.keys.touch(partition);
    this.evictBeyond(this.settings.maxKeys);
  }

  /** An outage that was ordered for the whole circuit costs what its keys refuse, too. */
  countRefusal(partition: Partition): void {
    const isOfWhole = partition !== this.root && this.control.holdsKeysOpen();
    const [own, whole] = [partition.breaker.phase.incident, this.root.breaker.phase.incident];
    if (own) own.refused++;
    if (whole && isOfWhole) whole.refused++;
  }

  changed(partition: Partition, transition: Transition): void {
    if (this.peek(partition.key) !== partition) return;
    partition.observer?.changed(transition);
    this.app.halfOpenTimers.follow(partition);
    const { from, to, trigger, at } = transition;
    if (partition === this.root) {
      const began = from.state === 'closed' && to.state !== 'closed';
      if (began && !partition.breaker.override) this.outages++;
      return;
    }

    this.openKeys += Number(from.state === 'closed') - Number(to.state === 'closed');
    if (to.state !== 'closed') return;
    this.keys.touch(partition);
    // A tripped circuit that is only ever called by key has no probes of its own to close it.
    const { successes, failures } = this.root.totals;
    const stranded =
      successes + failures === 0 && this.root.breaker.phaseAt(at).state === 'half-open';
    if (stranded && trigger === 'probe') this.root.breaker.close(transition, at);
  }

  private resolve(layers: OptionLayers): Settings {
    const settings = layers.resolve();
    if (this.runtime.quotas || !windowsIn({ settings }).some(({ shared }) => shared))
      return settings;
    const allowed = 'false while CircuitBreakerModule has no store, such as a RedisCircuitStore';
    throw invalid(this.place, 'rateLimit.shared', true, allowed);
  }

  private useLayers(layers: OptionLayers): void {
    this.settings = this.resolve(layers);
    this.layers = layers;
    this.evictBeyond(this.settings.maxKeys);
    for (const partition of this.partitions()) partition.configure();
  }

  private addKey(key: string): Partition {
    this.evictBeyond(this.settings.maxKeys - 1);
    // A copy, since a key cut from a request would keep the whole request in memory.
    const partition = new Partition(this, Buffer.from(key, 'utf16le').toString('utf16le'));
    this.keys.add(partition);
    this.control.adopt(partition);
    partition.observer = this.app.store?.created(partition);
    return partition;
  }

  private evictBeyond(limit: number): void {
    for (;;) {
      const partition = this.keys.evictBeyond(limit);
      if (!partition) return;
      if (!partition.breaker.closed) this.openKeys--;
      this.app.halfOpenTimers.forget(partition);
      partition.observer?.evicted();
      partition.observer = undefined;
      this.recorder.evicted(partition.key);
    }
  }
}
