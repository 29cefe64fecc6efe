import type { HistoryEntry } from './events.js';
import { MINUTE } from './once-a-minute.js';

/** How many of the keys that open in one minute are named. */
const KEYS_NAMED = 10;

export type KeyCount = Extract<HistoryEntry, { type: 'keys' }>;

type Change = Extract<HistoryEntry, { type: 'opened' | 'closed' }>;

interface Minute {
  readonly until: number;
  /** The types of which the first has been let through. */
  readonly listed: Set<string>;
  readonly rest: KeyCount;
  /** Set once there is a count to hand over. */
  timer?: NodeJS.Timeout;
}

/** Of a circuit's keyed changes in a minute, the first of each type is listed, the rest counted. */
export class KeyCounts {
  private readonly minutes = new Map<string, Minute>();

  /** `ended` gets each count when its minute is over. */
  constructor(private readonly ended: (count: KeyCount) => void) {}

  get underWay(): KeyCount[] {
    return [...this.minutes.values()].filter(({ timer }) => timer).map(({ rest }) => rest);
  }

  /** Returns whether the change was counted, and so needs no entry. */
  count({ circuit, key, type, at }: Change): boolean {
    const now = performance.now();
    const minute = this.minuteOf(circuit, now);
    const { listed, rest } = minute;
    if (!listed.has(type)) {
      listed.add(type);
      return false;
    }
    minute.timer ??= setTimeout(() => this.end(minute), minute.until - now).unref();
    rest[type]++;
    rest.at = at;
    if (type === 'opened' && rest.opened < KEYS_NAMED)
      rest.keys = [...new Set(rest.keys).add(key!)];
    return true;
  }

  endAll(): void {
    for (const minute of this.minutes.values()) this.end(minute);
  }

  private minuteOf(circuit: string, now: number): Minute {
    const last = this.minutes.get(circuit);
    if (last && now < last.until) return last;
    if (last) this.end(last);
    const rest: KeyCount = { type: 'keys', circuit, at: '', opened: 0, closed: 0 };
    const minute = { until: now + MINUTE, listed: new Set<string>(), rest };
    this.minutes.set(circuit, minute);
    return minute;
  }

  private end({ timer, rest }: Minute): void {
    clearTimeout(timer);
    this.minutes.delete(rest.circuit);
    if (timer) this.ended(rest);
  }
}
