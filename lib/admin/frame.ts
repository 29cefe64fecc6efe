import type { CircuitState } from '../breaker/state.js';

/** One circuit in one step: its counts, and the worst condition that it was in. */
export interface Sample {
  state: CircuitState;
  successes: number;
  failures: number;
  refused: number;
  openKeys: number;
  /** It or one of its keys had an adaptive limit. */
  limited?: true;
}

export const IDLE: Sample = { state: 'closed', successes: 0, failures: 0, refused: 0, openKeys: 0 };

const STATES = ['closed', 'open', 'half-open'] as const;

/** A row is a header, then the three counts and the open keys. */
const WIDTH = 5;

/** A header has the state in its two lowest bits, then a bit for `limited`, and then the id. */
const [STATE_MASK, LIMITED_BIT, ID_SHIFT] = [0b11, 0b100, 3];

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
      .forEach(([id, { state, successes, failures, refused, openKeys, limited }], row) => {
        const header = (id << ID_SHIFT) | (limited ? LIMITED_BIT : 0) | STATES.indexOf(state);
        this.rows.set([header, successes, failures, refused, openKeys], row * WIDTH);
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
      const found = this.rows[middle * WIDTH]! >>> ID_SHIFT;
      if (found === id) return this.unpack(middle * WIDTH);
      if (found < id) low = middle + 1;
      else high = middle;
    }
    return IDLE;
  }

  private unpack(start: number): Sample {
    const { rows } = this;
    return {
      state: STATES[rows[start]! & STATE_MASK]!,
      successes: rows[start + 1]!,
      failures: rows[start + 2]!,
      refused: rows[start + 3]!,
      openKeys: rows[start + 4]!,
      limited: rows[start]! & LIMITED_BIT ? true : undefined,
    };
  }
}
