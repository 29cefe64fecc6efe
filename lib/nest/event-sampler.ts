import type { EventBus } from '../events/event-bus.js';
import type { CircuitEventOf } from '../events/events.js';
import {
  type Closing,
  kindOf,
  type Opening,
  periodKey,
  topicOf,
} from '../events/incidents/period.js';
import { BRIEF_MS } from '../events/incidents/recorder.js';
import { OnceAMinute } from '../events/once-a-minute.js';
import type { Limit } from '../pipeline/contracts.js';

export type Sampled = (Opening | Closing) & {
  /** The circuit's similar events that were left out since the last that was not. */
  unlisted?: number;
  /** For a limit whose line was held back, in case it was brief. */
  lastedMs?: number;
};

interface SampleWriter {
  isAdaptive(circuit: string): boolean;
  limitOf(circuit: string): Limit | undefined;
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
    private readonly writer: SampleWriter,
    private readonly bus: EventBus,
  ) {}

  listen(): void {
    const { bus, writer } = this;
    bus.on('opened', (event) => this.opened(event));
    bus.on('closed', (event) => this.end('opened', event));
    bus.on('limited', (event) =>
      event.key === undefined ? this.begin(event) : this.keyLimited(event),
    );
    bus.on('unlimited', (event) => {
      if (event.key === undefined) return this.end('limited', event);
      if (this.limitedKeys.get(event.circuit) !== event.key) return;
      this.limitedKeys.delete(event.circuit);
      writer.write(event);
    });
  }

  private opened(event: CircuitEventOf<'opened'>): void {
    if (this.pending.has(periodKey(event, 'open'))) return;
    const byRule =
      event.from === 'closed' && event.trigger !== 'manual' && event.trigger !== 'fleet';
    if (byRule && this.writer.isAdaptive(event.circuit)) this.begin(event);
    else this.writer.write(event);
  }

  /** Any number of keys may be limited for long, so only one a minute is written. */
  private keyLimited(event: CircuitEventOf<'limited'>): void {
    const topic = topicOf('limited', event);
    if (event.trigger === 'recovery' || !this.firsts.allows(topic)) return this.leaveOut(topic);
    this.limitedKeys.set(event.circuit, event.key!);
    this.write(event);
  }

  private begin(event: Opening): void {
    const id = periodKey(event, kindOf(event));
    const written = this.firsts.allows(topicOf(event.type, event));
    const outlasted = (): void => {
      const held = written ? undefined : this.asOfNow(event);
      this.pending.delete(id);
      if (held) this.bus.safely("The app's logger", () => this.write(held));
    };
    this.pending.set(id, { written, timer: setTimeout(outlasted, BRIEF_MS[event.type]).unref() });
    if (written) this.write(event);
  }

  /** A limit moves all the time, and may turn out to have lifted when it is looked at. */
  private asOfNow(event: Opening): (Opening & Sampled) | undefined {
    if (event.type !== 'limited') return event;
    const limit = this.writer.limitOf(event.circuit);
    return limit && { ...event, limit, lastedMs: BRIEF_MS.limited };
  }

  private end(type: Opening['type'], event: Closing): void {
    const id = periodKey(event, kindOf(event));
    const brief = this.pending.get(id);
    this.pending.delete(id);
    clearTimeout(brief?.timer);
    if (brief && !brief.written) this.leaveOut(topicOf(type, event));
    else this.writer.write(event);
  }

  private leaveOut(topic: string): void {
    this.unlisted.set(topic, (this.unlisted.get(topic) ?? 0) + 1);
  }

  private write(event: Opening): void {
    const topic = topicOf(event.type, event);
    const unlisted = this.unlisted.get(topic);
    this.unlisted.delete(topic);
    this.writer.write(unlisted ? { ...event, unlisted } : event);
  }
}
