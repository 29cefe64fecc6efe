import { hostname } from 'node:os';
import type { EventBus, Log } from '../events/event-bus.js';
import type { History, HistoryStore } from '../history/history.js';
import type { Tally } from '../events/tally.js';
import type { QuotaLedger } from '../pipeline/quota-ledger.js';
import type { ManualAction } from './manual-control.js';
import type { Partition, PartitionObserver } from './partition.js';
import type { Recorder } from './recorder.js';

/** Shares circuits across a fleet. `RedisCircuitStore` is the one there is. */
export interface CircuitStore {
  /** The version of the format that it stores. */
  readonly formatVersion: number;
  /** @internal */
  connect(host: StoreHost): StoreSession;
}

/** @internal What a store may do to a named circuit. */
export interface SharedCircuit {
  readonly tally: Tally;
  readonly recorder: Recorder;
  obey(key: string | undefined, manual: ManualAction): void;
}

/** @internal What a store may use of its app. */
export interface StoreHost {
  readonly circuits: ReadonlyMap<string, SharedCircuit>;
  readonly bus: EventBus;
  readonly log: Log;
  readonly history: History;
}

/** @internal One app's use of a store. Nothing here throws. */
export interface StoreSession {
  readonly history: HistoryStore;
  readonly status: 'up' | 'down';
  readonly quotas?: QuotaLedger;
  readonly instance: string;
  start(): Promise<void>;
  stop(): Promise<void>;
  created(partition: Partition): PartitionObserver;
  /** The instances that have opened it by their own rules, or nothing while the store is away. */
  openedBy(partition: Partition): Promise<string[] | undefined>;
  acted(partition: Partition, manual: ManualAction): void;
  synced(): Promise<boolean>;
}

/** @internal */
export const defaultInstance = (): string => `${hostname()}:${process.pid}`;
