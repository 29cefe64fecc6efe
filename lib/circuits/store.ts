import { hostname } from 'node:os';
import type { CircuitState, Incident, BreakerPermit, Transition } from '../breaker/state.js';
import type { EventBus, Log } from '../events/event-bus.js';
import type { HistoryEntry } from '../events/events.js';
import type { HistoryStore } from '../events/history.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import type { Outcome } from '../options/options.js';
import type { Settings } from '../settings/definitions.js';

/** Shares circuits across a fleet. `RedisCircuitStore` is the one there is. */
export interface CircuitStore {
  /** The version of the format that it stores. */
  readonly formatVersion: number;
  /** @internal */
  connect(host: StoreHost): StoreSession;
}

/** @internal */
export const MANUAL_ACTIONS = ['trip', 'force-open', 'force-closed', 'reset'] as const;

/** @internal A manual action. One from the fleet names its `instance`. */
export interface ManualAction {
  readonly action: (typeof MANUAL_ACTIONS)[number];
  readonly reason?: string;
  readonly instance?: string;
  /** Who took it, where the app says. */
  readonly actor?: string;
  /** When it was taken, by this instance's wall clock, if that is not now. */
  readonly at?: number;
  /** For a trip, where its length is already set. */
  readonly wait?: number;
}

/** @internal What a store sees of a circuit, or of one of its keys. */
export interface SharedPartition {
  readonly name: string;
  readonly key: string | undefined;
  settings(): Settings;
  /** A dry run, or one that is forced, neither votes nor follows. */
  takesPart(): boolean;
  /** The present outage, or nothing while closed. */
  incident(): Readonly<Incident> | undefined;
  /** How long it would wait now, with no fleet, after a failure. */
  ownWait(): number;
  /** Whether it sends a probe while earlier ones are unanswered. */
  probesOverlap(): boolean;
  /** How long its last failure in this outage took, or 0. */
  failureMs(): number;
  snapshot(): CircuitSnapshot;
  follow(verdict: CircuitState, reason: string, wait?: number): void;
}

/** @internal What a store may do to a named circuit. */
export interface SharedCircuit {
  readonly name: string;
  /** Grows whenever the circuit is called. */
  readonly activity: number;
  view(key: string | undefined): SharedPartition | undefined;
  obey(key: string | undefined, manual: ManualAction): void;
}

/** @internal What a store may use of its app. */
export interface StoreHost {
  readonly circuits: ReadonlyMap<string, SharedCircuit>;
  readonly bus: EventBus;
  readonly log: Log;
  record(entry: HistoryEntry): void;
}

/** @internal One app's use of a store. Nothing here throws, or runs for a closed call. */
export interface StoreSession extends HistoryStore {
  readonly status: 'up' | 'down';
  readonly instance: string;
  start(): Promise<void>;
  stop(): Promise<void>;

  created(partition: SharedPartition): void;
  evicted(partition: SharedPartition): void;
  changed(partition: SharedPartition, transition: Transition): void;
  /** Before a denial, the store opens the partition until it may ask again. */
  lease(partition: SharedPartition, probe: BreakerPermit): Promise<boolean> | boolean;
  /** A slow probe is a failure. */
  probed(partition: SharedPartition, probe: BreakerPermit, outcome: Outcome): void;

  /** When the fleet's present outage began, by this instance's wall clock. */
  openedAt(partition: SharedPartition): number | undefined;
  /** The instances that have opened it by their own rules, or nothing while the store is away. */
  openedBy(partition: SharedPartition): Promise<string[] | undefined>;

  acted(partition: SharedPartition, manual: ManualAction): void;
  synced(): Promise<boolean>;
}

/** @internal */
export const defaultInstance = (): string => `${hostname()}:${process.pid}`;
