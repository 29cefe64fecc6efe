import type { CircuitState } from '../breaker/state.js';

export interface Counts {
  readonly successes: number;
  readonly failures: number;
  readonly refused: number;
}

/** One circuit in one step. */
export interface Sample extends Counts {
  readonly state: CircuitState;
  readonly openKeys: number;
}

export const NO_COUNTS: Counts = { successes: 0, failures: 0, refused: 0 };

const IDLE: Sample = { state: 'closed', ...NO_COUNTS, openKeys: 0 };
const STATES = ['closed', 'open', 'half-open'] as const;

/** A row is the id and the state in one number, then the three counts and the open keys. */
const WIDTH = 5;

export const isIdle = ({ state, successes, failures, refused, openKeys }: Sample): boolean =>
  state === 'closed' && successes + failures + refused + openKeys === 0;

/** One step of the timeline, packed. A circuit that was idle in it has no row. */
export class Frame {
  private readonly rows: Uint32Array;

  constructor(
    readonly at: number,
    samples: readonly (readonly [id: number, sample: Sample])[],
  ) {
    this.rows = new Uint32Array(samples.length * WIDTH);
    samples
      .toSorted(([a], [b]) => a - b)
      .forEach(([id, { state, successes, failures, refused, openKeys }], row) => {
        const head = id * STATES.length + STATES.indexOf(state);
        this.rows.set([head, successes, failures, refused, openKeys], row * WIDTH);
      });
  }

  get bytes(): number {
    return this.rows.byteLength;
  }

  /** A binary search, since a page asks each second for many circuits in many frames. */
  sampleOf(id: number | undefined): Sample {
    let [low, high] = [0, this.rows.length / WIDTH];
    while (id !== undefined && low < high) {
      const middle = (low + high) >>> 1;
      const found = Math.floor(this.rows[middle * WIDTH]! / STATES.length);
      if (found === id) return this.unpack(middle * WIDTH);
      if (found < id) low = middle + 1;
      else high = middle;
    }
    return IDLE;
  }

  private unpack(start: number): Sample {
    const { rows } = this;
    return {
      state: STATES[rows[start]! % STATES.length]!,
      successes: rows[start + 1]!,
      failures: rows[start + 2]!,
      refused: rows[start + 3]!,
      openKeys: rows[start + 4]!,
    };
  }
}
