import type { EventBus } from './event-bus.js';
import type { CircuitEventOf } from './events.js';
import { OnceAMinute } from './once-a-minute.js';

/** A shorter opening, or a shorter limit, is part of an adaptive circuit's everyday work. */
const BRIEF_MS = { opened: 1000, limited: 10_000 };

type Beginning = CircuitEventOf<'opened' | 'limited'>;
type Ending = CircuitEventOf<'closed' | 'unlimited'>;

/** `unlisted` counts the circuit's like events that were left out since the last that was not. */
export type Digested = (Beginning | Ending) & { unlisted?: number };

interface DigestReader {
  isAdaptive(circuit: string): boolean;
  /** Whether the first of a minute is told at once, though it may turn out brief. */
  isEager(): boolean;
  tell(event: Digested): void;
}

/** Passes on openings and limits with their ends, but few of an adaptive circuit's brief ones. */
export class Digest {
  /** Those that may yet turn out brief. */
  private readonly young = new Map<string, { told: boolean; timer: NodeJS.Timeout }>();
  private readonly firsts = new OnceAMinute();
  private readonly unlisted = new Map<string, number>();
  /** For each circuit, the last key whose limit was told. */
  private readonly limitedKeys = new Map<string, string>();

  constructor(
    private readonly reader: DigestReader,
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
      reader.tell(event);
    });
  }

  private opened(event: CircuitEventOf<'opened'>): void {
    if (this.young.has(idOf('opened', event))) return;
    const byRule =
      event.from === 'closed' && event.trigger !== 'manual' && event.trigger !== 'fleet';
    if (byRule && this.reader.isAdaptive(event.circuit)) this.begin(event);
    else this.reader.tell(event);
  }

  /** Any number of keys may be limited for long, so only one a minute is told. */
  private keyLimited(event: CircuitEventOf<'limited'>): void {
    const topic = topicOf('limited', event);
    if (event.trigger === 'recovery' || !this.firsts.allows(topic)) return this.leaveOut(topic);
    this.limitedKeys.set(event.circuit, event.key!);
    this.tell(event);
  }

  private begin(event: Beginning): void {
    const id = idOf(event.type, event);
    const told = this.reader.isEager() && this.firsts.allows(topicOf(event.type, event));
    const grownUp = (): void => {
      this.young.delete(id);
      if (!told) this.bus.safely('Reporting an event', () => this.tell(event));
    };
    this.young.set(id, { told, timer: setTimeout(grownUp, BRIEF_MS[event.type]).unref() });
    if (told) this.tell(event);
  }

  private end(type: Beginning['type'], event: Ending): void {
    const id = idOf(type, event);
    const brief = this.young.get(id);
    this.young.delete(id);
    clearTimeout(brief?.timer);
    if (brief && !brief.told) this.leaveOut(topicOf(type, event));
    else this.reader.tell(event);
  }

  private leaveOut(topic: string): void {
    this.unlisted.set(topic, (this.unlisted.get(topic) ?? 0) + 1);
  }

  private tell(event: Beginning): void {
    const topic = topicOf(event.type, event);
    const unlisted = this.unlisted.get(topic);
    this.unlisted.delete(topic);
    this.reader.tell(unlisted ? { ...event, unlisted } : event);
  }
}

const idOf = (type: string, { circuit, key }: Digested): string =>
  JSON.stringify([type, circuit, key]);

/** A circuit's keys share one. */
const topicOf = (type: string, { circuit, key }: Digested): string =>
  JSON.stringify([type, circuit, key !== undefined]);
