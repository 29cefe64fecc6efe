import { hostname } from 'node:os';
import type { Permit, Transition } from '../breaker/state.js';
import type { Cell } from './cell.js';
import type { EventBus, Log } from './event-bus.js';
import type { HistoryEntry } from './events.js';

/** Shares circuits across a fleet. `RedisCircuitStore` is the one there is. */
export interface CircuitStore {
  /** The version of the format that it stores. */
  readonly formatVersion: number;
  /** @internal */
  connect(host: StoreHost): StoreSession;
}

/** @internal */
export const ORDER_ACTIONS = ['trip', 'force-open', 'force-closed', 'reset'] as const;

/** @internal A manual action. One from the fleet names its `instance`. */
export interface Order {
  readonly action: (typeof ORDER_ACTIONS)[number];
  readonly reason?: string;
  readonly instance?: string;
  /** For a trip, where its length is already set. */
  readonly wait?: number;
}

/** @internal What a store may do to a named circuit. */
export interface SharedCircuit {
  readonly name: string;
  /** Grows whenever the circuit is called. */
  readonly activity: number;
  cells(): Cell[];
  peek(key: string | undefined): Cell | undefined;
  obey(key: string | undefined, order: Order): void;
}

/** @internal What a store may use of its app. */
export interface StoreHost {
  readonly circuits: ReadonlyMap<string, SharedCircuit>;
  readonly bus: EventBus;
  readonly log: Log;
  record(entry: HistoryEntry): void;
}

/** @internal One app's use of a store. Nothing here throws, or runs for a closed call. */
export interface StoreSession {
  readonly status: 'up' | 'down';
  readonly instance: string;
  start(): Promise<void>;
  stop(): Promise<void>;

  created(cell: Cell): void;
  evicted(cell: Cell): void;
  changed(cell: Cell, transition: Transition): void;
  lease(cell: Cell, probe: Permit): Promise<boolean> | boolean;
  probed(cell: Cell, probe: Permit, succeeded: boolean): void;

  ordered(cell: Cell, order: Order): void;
  synced(): Promise<boolean>;

  append(entry: HistoryEntry): void;
  /** Newest first, or nothing while the store cannot answer. */
  history(): Promise<HistoryEntry[] | undefined>;
}

/** @internal */
export const defaultInstance = (): string => `${hostname()}:${process.pid}`;
