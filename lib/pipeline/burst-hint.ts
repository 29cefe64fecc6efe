import type { CircuitContext } from './contracts.js';

/** So many refusals this close together come from a loop in the app, and not from its clients. */
const BURST_CALLS = 20;
const BURST_MS = 2;

const HINT =
  'many calls that were made at once have been refused, as they could not wait. ' +
  'If they are a batch or a job, give them a maxWait, and they will be paced instead.';

/** Tells of `maxWait` when a batch loses calls for the lack of it. */
export class BurstHint {
  private since = -Infinity;
  private count = 0;
  private told = false;

  constructor(private readonly circuit: CircuitContext) {}

  refused(): void {
    if (this.told || this.circuit.breaker.override) return;
    const now = performance.now();
    if (now > this.since + BURST_MS) [this.since, this.count] = [now, 0];
    this.told = ++this.count >= BURST_CALLS;
    if (this.told) this.circuit.warn(HINT);
  }
}
