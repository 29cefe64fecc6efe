import type { Permit, Transition } from '../breaker/state.js';
import { RetryBudget } from '../calls/retry.js';
import type { Outcome } from '../options/options.js';
import type { Chosen } from '../options/schema.js';
import { merge, type Settings } from '../options/settings.js';
import { quote } from '../options/values.js';
import { Cell, type CellOwner } from './cell.js';
import type { EventBus } from './event-bus.js';
import { KeyTable } from './key-table.js';
import { ManualControl } from './manual-control.js';
import type { Declared, OptionLayers } from './option-layers.js';
import { eventBase, present, snapshotOf } from './reports.js';
import type { CircuitSnapshot } from './snapshot.js';
import type { Order, SharedCircuit, StoreSession } from './store.js';
import { Tally } from './tally.js';

export type DurationObserver = (circuit: string, outcome: Outcome, durationMs: number) => void;

export interface Surroundings {
  readonly bus: EventBus;
  readonly store: StoreSession | undefined;
  readonly durationObservers: readonly DurationObserver[];
}

/** A circuit by its name: its options, its own cell, and a cell for each key. */
export class NamedCircuit implements CellOwner, SharedCircuit {
  settings: Settings;
  readonly budget = new RetryBudget();
  readonly tally = new Tally();
  readonly root: Cell;
  /** Keys that are open or half-open. */
  openKeys = 0;
  private readonly keys = new KeyTable<Cell>();
  private readonly control = new ManualControl();

  constructor(
    readonly name: string,
    private layers: OptionLayers,
    private readonly app: Surroundings,
  ) {
    this.settings = layers.resolve();
    this.root = new Cell(this, undefined);
  }

  get bus(): EventBus {
    return this.app.bus;
  }

  get observed(): boolean {
    return this.app.durationObservers.length > 0;
  }

  get activity(): number {
    const { successes, failures, ignored, refused } = this.tally.totals;
    return successes + failures + ignored + refused;
  }

  cells(): Cell[] {
    return [this.root, ...this.keys.values()];
  }

  peek(key: string | undefined): Cell | undefined {
    return key === undefined ? this.root : this.keys.get(key);
  }

  cell(key: string | undefined): Cell {
    return this.peek(key) ?? this.addKey(key!);
  }

  /** The load on one key's bulkhead, or on all of them. */
  load(cell = this.root): CircuitSnapshot['bulkhead'] {
    if (!this.settings.bulkhead) return undefined;
    const cells = cell === this.root ? this.cells() : [cell];
    return {
      active: cells.reduce((sum, { slots }) => sum + (slots?.active ?? 0), 0),
      queued: cells.reduce((sum, { slots }) => sum + (slots?.queued ?? 0), 0),
    };
  }

  snapshot(cell = this.root): CircuitSnapshot {
    const bulkhead = this.load(cell);
    if (cell !== this.root) return snapshotOf(cell, { bulkhead });
    const keys = this.keys.size > 0 ? { total: this.keys.size, open: this.openKeys } : undefined;
    return snapshotOf(cell, { totals: { ...this.tally.totals }, bulkhead, keys });
  }

  declare(declarations: readonly Declared[]): void {
    this.useLayers(this.layers.declare(declarations));
  }

  configure(options: Chosen, reason: string | undefined): void {
    this.useLayers(this.layers.configure(options));
    const change = { action: 'configure', reason, options: quote(merge(options)) } as const;
    this.bus.emit(present({ type: 'action', ...eventBase(this.root), ...change }));
  }

  /** Takes a manual action, on one key or on the whole circuit. */
  obey(key: string | undefined, order: Order): void {
    const { action, reason, instance } = order;
    this.bus.batch(() => {
      const cell = this.cell(key);
      if (action === 'trip' && cell.breaker.override) return;
      if (instance === undefined) this.control.assertRoom(cell, order);
      this.bus.emit(present({ type: 'action', ...eventBase(cell), action, reason, instance }));
      this.control.apply(order, cell, key === undefined ? this.keys.values() : []);
      if (instance === undefined) this.app.store?.ordered(cell, order);
    });
  }

  touch(cell: Cell): void {
    if (cell !== this.root) this.keys.touch(cell);
  }

  changed(cell: Cell, transition: Transition): void {
    if (this.peek(cell.key) !== cell) return;
    this.app.store?.changed(cell, transition);
    if (cell === this.root) return;

    const { from, to, trigger, at } = transition;
    this.openKeys += Number(from.state === 'closed') - Number(to.state === 'closed');
    if (to.state !== 'closed') return;
    this.touch(cell);
    // A tripped circuit that is only ever called by key has no probes of its own to close it.
    const { successes, failures } = this.root.totals;
    const stranded =
      successes + failures === 0 && this.root.breaker.phaseAt(at).state === 'half-open';
    if (stranded && trigger === 'probe') this.root.breaker.close(transition, at);
  }

  lease(cell: Cell, probe: Permit): Promise<boolean> | boolean {
    return this.app.store?.lease(cell, probe) ?? true;
  }

  probed(cell: Cell, probe: Permit, succeeded: boolean): void {
    this.app.store?.probed(cell, probe, succeeded);
  }

  measured(outcome: Outcome, durationMs: number): void {
    for (const observe of this.app.durationObservers) observe(this.name, outcome, durationMs);
  }

  private useLayers(layers: OptionLayers): void {
    this.settings = layers.resolve();
    this.layers = layers;
    this.evictBeyond(this.settings.maxKeys);
    for (const cell of this.cells()) cell.configure();
  }

  private addKey(key: string): Cell {
    this.evictBeyond(this.settings.maxKeys - 1);
    // A copy, since a key cut from a request would keep the whole request in memory.
    const cell = new Cell(this, Buffer.from(key, 'utf16le').toString('utf16le'));
    this.keys.add(cell);
    this.control.adopt(cell);
    this.app.store?.created(cell);
    return cell;
  }

  private evictBeyond(limit: number): void {
    while (this.keys.size > limit) {
      const cell = this.keys.evict();
      if (!cell.breaker.closed) this.openKeys--;
      this.app.store?.evicted(cell);
    }
  }
}
