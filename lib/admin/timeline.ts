import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { awaitsKeyedCall, openKeys } from '../circuits/readings.js';
import { Frame, IDLE, type Sample } from './frame.js';

export const STEP_MS = 5000;
const HOUR = 3_600_000;
const MAX_BYTES = 16 * 2 ** 20;

const stepAt = (time: number): number => time - (time % STEP_MS);

type Condition = Pick<Sample, 'state' | 'openKeys' | 'limited'>;
type Counts = Omit<Sample, keyof Condition>;

const BEST_TO_WORST = ['closed', 'half-open', 'open'];

const isHealthy = ({ state, openKeys, limited }: Condition): boolean =>
  state === 'closed' && openKeys === 0 && !limited;

function worstOf(a: Condition, b: Condition | undefined): Condition {
  if (!b) return a;
  return {
    state: BEST_TO_WORST.indexOf(a.state) > BEST_TO_WORST.indexOf(b.state) ? a.state : b.state,
    openKeys: Math.max(a.openKeys, b.openKeys),
    limited: a.limited ?? b.limited,
  };
}

function conditionOf(circuit: NamedCircuit): Condition {
  const { root, recorder } = circuit;
  // Asking every key would be slow. These are asked since a limit may have run out unseen.
  const limited = recorder.all('limit').some(({ key }) => circuit.peek(key)?.limit());
  return {
    state: awaitsKeyedCall(circuit) ? 'closed' : root.breaker.phaseAt(performance.now()).state,
    openKeys: openKeys(circuit).length,
    limited: limited || undefined,
  };
}

/** The last hour of every circuit. It samples the totals, so a call pays nothing for it. */
export class Timeline implements OnModuleInit, OnApplicationShutdown {
  readonly startedAt = Date.now();
  private readonly frames: Frame[] = [];
  private bytes = 0;
  private step = stepAt(this.startedAt);
  /** For the circuits that have not always been idle: their totals when this step began. */
  private readonly tracks = new Map<NamedCircuit, { readonly id: number; before: Counts }>();
  /** By name, the worst of how this step began and of the events in it so far. */
  private readonly worst = new Map<string, Condition>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly catalog: Catalog) {
    const note = (circuit: string, trouble: Partial<Condition>): void => {
      this.worst.set(circuit, worstOf({ ...IDLE, ...trouble }, this.worst.get(circuit)));
    };
    catalog.bus.on('opened', ({ circuit, key }) =>
      note(circuit, key === undefined ? { state: 'open' } : { openKeys: 1 }),
    );
    catalog.bus.on('limited', ({ circuit }) => note(circuit, { limited: true }));
  }

  onModuleInit(): void {
    this.tick();
  }

  onApplicationShutdown(): void {
    clearTimeout(this.timer);
  }

  /** Oldest first. The last is the step under way, and a step that the process missed has none. */
  points(circuit: NamedCircuit, spanMs: number): (Sample & { at: number })[] {
    this.advance();
    const id = this.tracks.get(circuit)?.id;
    const past = this.frames
      .slice(-spanMs / STEP_MS)
      .filter(({ at }) => at > this.step - spanMs)
      .map((frame) => ({ at: frame.at, ...frame.sampleOf(id) }));
    return [...past, { at: this.step, ...this.sample(circuit, conditionOf(circuit)) }];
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
      const condition = conditionOf(circuit);
      const sample = this.sample(circuit, condition);
      if (isHealthy(sample) && sample.successes + sample.failures + sample.refused === 0) continue;
      if (isHealthy(condition)) this.worst.delete(circuit.name);
      else this.worst.set(circuit.name, condition);
      const { id = this.tracks.size } = this.tracks.get(circuit) ?? {};
      const { successes, failures, refused } = circuit.tally.totals;
      this.tracks.set(circuit, { id, before: { successes, failures, refused } });
      samples.push([id, sample]);
    }
    return samples;
  }

  private sample(circuit: NamedCircuit, current: Condition): Sample {
    const { totals } = circuit.tally;
    const before = this.tracks.get(circuit)?.before ?? IDLE;
    const condition = worstOf(current, this.worst.get(circuit.name));
    return {
      state: condition.state,
      openKeys: condition.openKeys,
      limited: condition.limited,
      successes: totals.successes - before.successes,
      failures: totals.failures - before.failures,
      refused: totals.refused - before.refused,
    };
  }
}
