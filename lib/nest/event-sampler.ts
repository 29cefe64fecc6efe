import type { EventBus } from '../events/event-bus.js';
import type { CircuitEventOf } from '../events/events.js';
import { BRIEF_MS } from '../events/incidents/recorder.js';
import { OnceAMinute } from '../events/once-a-minute.js';

type Beginning = CircuitEventOf<'opened' | 'limited'>;
type Ending = CircuitEventOf<'closed' | 'unlimited'>;

/** `unlisted` counts the circuit's like events that were left out since the last that was not. */
export type Sampled = (Beginning | Ending) & { unlisted?: number };

interface SampleReader {
  isAdaptive(circuit: string): boolean;
  write(event: Sampled): void;
}

/**
 * Picks the openings and limits that get a log line, with their ends. Of an adaptive circuit's, the
 * first of a minute is logged at once, and the others only if they turn out not to be brief.
 */
export class EventSampler {
  /** Those that may yet turn out brief. */
  private readonly pending = new Map<string, { written: boolean; timer: NodeJS.Timeout }>();
  private readonly firsts = new OnceAMinute();
  private readonly unlisted = new Map<string, number>();
  /** For each circuit, the last key whose limit was written. */
  private readonly limitedKeys = new Map<string, string>();

  constructor(
    private readonly reader: SampleReader,
    private readonly bus: EventBus,
  ) {}

  listen(): void {
    const { bus, reader } = this;
    bus.on('opened', (event) => this.opened(event));
    bus.on('closed', (event) => this.end('opened', event));
    bus.on('limited', (event) =>
      event.key === undefined ? this.begin(event) : this.keyLimited(event),
    );
    bus.on('unlimited', (event) => {
      if (event.key === undefined) return this.end('limited', event);
      if (this.limitedKeys.get(event.circuit) !== event.key) return;
      this.limitedKeys.delete(event.circuit);
      reader.write(event);
    });
  }

  private opened(event: CircuitEventOf<'opened'>): void {
    if (this.pending.has(idOf('opened', event))) return;
    const byRule =
      event.from === 'closed' && event.trigger !== 'manual' && event.trigger !== 'fleet';
    if (byRule && this.reader.isAdaptive(event.circuit)) this.begin(event);
    else this.reader.write(event);
  }

  /** Any number of keys may be limited for long, so only one a minute is written. */
  private keyLimited(event: CircuitEventOf<'limited'>): void {
    const topic = topicOf('limited', event);
    if (event.trigger === 'recovery' || !this.firsts.allows(topic)) return this.leaveOut(topic);
    this.limitedKeys.set(event.circuit, event.key!);
    this.write(event);
  }

  private begin(event: Beginning): void {
    const id = idOf(event.type, event);
    const written = this.firsts.allows(topicOf(event.type, event));
    const outlasted = (): void => {
      this.pending.delete(id);
      if (!written) this.bus.safely('Reporting an event', () => this.write(event));
    };
    this.pending.set(id, { written, timer: setTimeout(outlasted, BRIEF_MS[event.type]).unref() });
    if (written) this.write(event);
  }

  private end(type: Beginning['type'], event: Ending): void {
    const id = idOf(type, event);
    const brief = this.pending.get(id);
    this.pending.delete(id);
    clearTimeout(brief?.timer);
    if (brief && !brief.written) this.leaveOut(topicOf(type, event));
    else this.reader.write(event);
  }

  private leaveOut(topic: string): void {
    this.unlisted.set(topic, (this.unlisted.get(topic) ?? 0) + 1);
  }

  private write(event: Beginning): void {
    const topic = topicOf(event.type, event);
    const unlisted = this.unlisted.get(topic);
    this.unlisted.delete(topic);
    this.reader.write(unlisted ? { ...event, unlisted } : event);
  }
}

const idOf = (type: string, { circuit, key }: Sampled): string =>
  JSON.stringify([type, circuit, key]);

/** A circuit's keys share one. */
const topicOf = (type: string, { circuit, key }: Sampled): string =>
  JSON.stringify([type, circuit, key !== undefined]);
