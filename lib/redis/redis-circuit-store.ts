import type { Duration, Numeric } from '../options/options.js';
import { parse } from '../options/values.js';
import type { CircuitStore, StoreHost, StoreSession } from '../circuits/store.js';
import { FORMAT_VERSION } from './format.js';
import { Session } from './session.js';
import { storeSchema, type StoreSettings } from './settings.js';

/** The options of `RedisCircuitStore`. */
export interface RedisCircuitStoreOptions {
  /** An ioredis 5 or 6 `Redis` or `Cluster`. It stays yours to close. Required. */
  client: { readonly status: string; duplicate(): unknown };
  /**
   * Names the fleet: instances with the same prefix share their circuits. On a Cluster, write it
   * in braces, as in `'{shop}'`, to give the fleet a slot of its own. Required.
   */
  prefix: string;
  /**
   * The instances that must open a circuit for it to open everywhere.
   * @defaultValue 2, or a quarter of those that recently used it if that is more; 1 in a fleet of 1
   */
  quorum?: Numeric;
  /**
   * The time between heartbeats, from 50 ms to a minute. Three missed ones count as death.
   * @defaultValue `'3s'`
   */
  syncInterval?: Duration;
  /**
   * This instance's name, in the history and in other instances' logs.
   * @defaultValue `hostname:pid`
   */
  instance?: string;
}

/** Shares circuits, manual actions, history and quotas across a fleet. Only quotas cost a command per call. */
export class RedisCircuitStore implements CircuitStore {
  /** The version of the format that it stores. */
  readonly formatVersion: number = FORMAT_VERSION;
  readonly #settings: StoreSettings;

  constructor(options: RedisCircuitStoreOptions) {
    this.#settings = parse(storeSchema, options, 'RedisCircuitStore');
  }

  /** @internal */
  connect(host: StoreHost): StoreSession {
    return new Session(host, this.#settings);
  }
}
