import { between, type Random } from '../drills/world.js';
import type { Conditions } from './workload.js';

const TIMEOUTS_MS = [500, 1000, 2000, 5000, 10_000, 30_000, 60_000, Infinity];

/** The random choices that workloads are made of. */
export class Draws {
  constructor(private readonly random: Random) {}

  chance(share: number): boolean {
    return this.random() < share;
  }

  oneOf<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)]!;
  }

  /** Log-uniform, so that each order of magnitude is as likely, and with two digits. */
  scale(low: number, high: number): number {
    return Number(Math.exp(between(this.random, Math.log(low), Math.log(high))).toPrecision(2));
  }

  count(low: number, high: number): number {
    return Math.round(this.scale(low, high));
  }

  timeoutMs(atLeast: number): number {
    return this.oneOf(TIMEOUTS_MS.filter((ms) => ms >= atLeast));
  }

  /**
   * What any dependency may have on a good day. The timeout is at least 4 calls long, or 10 with a
   * long tail, so that nearly all answers are in time. Calls get lost only where there is one.
   */
  background(
    ms: number,
    mostFailures: number,
  ): Partial<Conditions> & Pick<Conditions, 'ms' | 'timeoutMs'> {
    const tail = this.chance(0.35) ? this.scale(0.4, 1.2) : 0;
    const timeoutMs = this.timeoutMs(ms * (tail ? 10 : 4));
    return {
      ms,
      tail,
      timeoutMs,
      instances: this.chance(0.25) ? this.count(2, 10) : 1,
      failure: this.chance(0.4) ? this.scale(0.002, mostFailures) : 0,
      errorMs: this.chance(0.6) ? this.count(2, Math.max(2, ms / 5)) : undefined,
      hang: timeoutMs < Infinity && this.chance(0.12) ? this.scale(0.001, 0.02) : 0,
      hopeless: this.chance(0.15) ? this.scale(0.001, 0.01) : 0,
    };
  }
}
