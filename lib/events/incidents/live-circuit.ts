import type { Address } from './period.js';

/** What the history needs to know of a circuit or key, beyond what its events say. */
export interface LiveCircuit {
  readonly adaptive: boolean;
  readonly dryRun: boolean;
  readonly closed: boolean;
  /** A trip or a kill switch on the whole circuit was holding all keys open when this one opened. */
  readonly keysHeldOpen: boolean;
  readonly hasSucceeded: boolean;
  readonly awaitsCall: boolean;
  /** When the fault that was injected into this very circuit or key ends, on the monotonic clock. */
  readonly faultEnd: number | undefined;
  /** When the present outage began, on the wall clock. It may be older than this process. */
  outageStart(): number | undefined;
  /** Lifts a limit that has run out, which otherwise waits for the next call or snapshot. */
  expireLimit(): void;
}

export type FindCircuit = (address: Address) => LiveCircuit;
