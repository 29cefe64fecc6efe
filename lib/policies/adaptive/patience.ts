/** Two timeouts that differ by less than this share are the client's own, and not a gateway's or a pool's. */
const ALIKE = 0.2;
/** With no timeout, an answer is taken to be of use for this long, or for this many usual times. */
const WITHOUT_TIMEOUT = { ms: 10_000, calls: 6 };

export const patienceWithoutTimeout = (usualMs: number): number =>
  Math.max(WITHOUT_TIMEOUT.ms, WITHOUT_TIMEOUT.calls * usualMs);

/** Learns the length of the client's own timeout from the errors that say so. */
export class ClientTimeout {
  ms = Infinity;
  private lastMs = 0;

  timedOut(ms: number): void {
    if (Math.abs(ms - this.lastMs) < ALIKE * ms) this.ms = Math.max(ms, this.lastMs);
    this.lastMs = ms;
  }

  succeeded(ms: number): void {
    if (ms > this.ms) this.ms = Infinity;
  }
}
