import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { type Counts, Frame, isIdle, NO_COUNTS, type Sample } from './frame.js';

export const STEP_MS = 5000;
const HOUR = 3_600_000;
const MAX_BYTES = 16 * 2 ** 20;

const stepAt = (time: number): number => time - (time % STEP_MS);

interface Point extends Sample {
  /** When its step began. */
  readonly at: number;
}

/** The last hour of every circuit. It samples the totals, so a call pays nothing for it. */
export class Timeline implements OnModuleInit, OnApplicationShutdown {
  readonly startedAt = Date.now();
  private readonly frames: Frame[] = [];
  private bytes = 0;
  private step = stepAt(this.startedAt);
  /** For the circuits that have not always been idle: their totals when this step began. */
  private readonly tracks = new Map<NamedCircuit, { readonly id: number; before: Counts }>();
  /** So that an outage shows even if it fits between two samples. */
  private readonly openedInStep = new Set<string>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly catalog: Catalog) {
    catalog.bus.on('opened', ({ circuit, key }) => {
      if (key === undefined) this.openedInStep.add(circuit);
    });
  }

  onModuleInit(): void {
    this.tick();
  }

  onApplicationShutdown(): void {
    clearTimeout(this.timer);
  }

  /** Oldest first. The last is the step under way, and a step that the process missed has none. */
  points(circuit: NamedCircuit, spanMs: number): Point[] {
    this.advance();
    const id = this.tracks.get(circuit)?.id;
    const past = this.frames
      .filter(({ at }) => at > this.step - spanMs)
      .map((frame) => ({ at: frame.at, ...frame.sampleOf(id) }));
    return [...past, { at: this.step, ...this.sample(circuit) }];
  }

  private tick(): void {
    this.advance();
    this.timer = setTimeout(() => this.tick(), STEP_MS - (Date.now() % STEP_MS)).unref();
  }

  private advance(): void {
    const { frames } = this;
    const step = stepAt(Date.now());
    if (step === this.step) return;
    const frame = new Frame(this.step, this.endStep());
    frames.push(frame);
    this.bytes += frame.bytes;
    this.step = step;
    // The clock may have been set back.
    while (frames.length > 0 && frames.at(-1)!.at >= step) this.bytes -= frames.pop()!.bytes;
    while (frames.length > 0 && (frames[0]!.at <= step - HOUR || this.bytes > MAX_BYTES)) {
      this.bytes -= frames.shift()!.bytes;
    }
  }

  private endStep(): [number, Sample][] {
    const samples: [number, Sample][] = [];
    for (const circuit of this.catalog.circuits.values()) {
      const sample = this.sample(circuit);
      if (isIdle(sample)) continue;
      const { id = this.tracks.size } = this.tracks.get(circuit) ?? {};
      const { successes, failures, refused } = circuit.tally.totals;
      this.tracks.set(circuit, { id, before: { successes, failures, refused } });
      samples.push([id, sample]);
    }
    this.openedInStep.clear();
    return samples;
  }

  private sample(circuit: NamedCircuit): Sample {
    const { totals } = circuit.tally;
    const before = this.tracks.get(circuit)?.before ?? NO_COUNTS;
    const { state } = circuit.root.breaker.phaseAt(performance.now());
    return {
      state: this.openedInStep.has(circuit.name) ? 'open' : state,
      successes: totals.successes - before.successes,
      failures: totals.failures - before.failures,
      refused: totals.refused - before.refused,
      openKeys: circuit.openKeys,
    };
  }
}
