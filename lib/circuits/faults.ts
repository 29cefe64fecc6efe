import { iso, toWallTime } from '../events/reports.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import type { FaultSettings } from '../settings/schema.js';
import type { Fault } from '../pipeline/contracts.js';

const MAX_FAULTS = 1000;

/** Who has injected a fault, and why. */
export type By = { readonly reason?: string; readonly actor?: string };

interface Injected extends Fault {
  readonly origin: By & { readonly at: string };
  readonly until: number;
}

/** The faults injected into a circuit and its keys. They end by the clock, with no timer. */
export class Faults {
  /** By key, where `undefined` stands for the whole circuit. */
  private readonly injected = new Map<string | undefined, Injected>();

  /** With `false`, it ends the fault of one key or of the circuit itself, and its keys keep theirs. */
  set(key: string | undefined, fault: FaultSettings, by: By, place: string): void {
    if (!fault) return void this.injected.delete(key);
    if (this.keys().length >= MAX_FAULTS && !this.injected.has(key)) {
      throw new RangeError(`${place}: ${MAX_FAULTS} keys have a fault. End one first.`);
    }
    const origin = { ...by, at: iso() };
    this.injected.set(key, { ...fault, origin, until: performance.now() + fault.duration });
  }

  /** Ends one key's fault, or all of them. */
  end(key: string | undefined): void {
    if (key === undefined) this.injected.clear();
    else this.injected.delete(key);
  }

  /** Those that have a fault of their own. */
  keys(): (string | undefined)[] {
    return [...this.injected.keys()].filter((key) => this.own(key));
  }

  /** A key's own comes before the whole circuit's. */
  of(key: string | undefined): Injected | undefined {
    return this.injected.size === 0 ? undefined : (this.own(key) ?? this.own(undefined));
  }

  snapshot(key: string | undefined): CircuitSnapshot['fault'] {
    const fault = this.of(key);
    if (!fault) return undefined;
    const until = iso(toWallTime(fault.until));
    return { failureRate: fault.failureRate, delayMs: fault.delay, until };
  }

  /** Without the whole circuit's, which a key has too. */
  own(key: string | undefined): Injected | undefined {
    const fault = this.injected.get(key);
    if (!fault || performance.now() < fault.until) return fault;
    this.injected.delete(key);
    return undefined;
  }
}
