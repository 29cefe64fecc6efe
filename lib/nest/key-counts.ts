import type { CircuitEventOf, HistoryEntry } from '../events/events.js';
import { MINUTE } from '../events/once-a-minute.js';

/** With the one that has a line of its own, ten keys are named in a minute. */
const MORE_KEYS_NAMED = 9;

export type KeyCount = Extract<HistoryEntry, { type: 'keys' }> & { keys: string[] };

interface Minute {
  readonly count: KeyCount;
  readonly until: number;
  /** Set once there is a count to report. */
  timer?: NodeJS.Timeout;
}

/** For the log: of a circuit's keys that open in a minute, all but the first are only counted. */
export class KeyCounts {
  private readonly minutes = new Map<string, Minute>();

  /** `report` gets each count when its minute is over. */
  constructor(private readonly report: (count: KeyCount) => void) {}

  /** Returns whether the opening was counted, and so needs no line. */
  opened({ circuit, key, at }: CircuitEventOf<'opened'>): boolean {
    const now = performance.now();
    const minute = this.minutes.get(circuit);
    if (!minute || now >= minute.until) {
      if (minute) this.end(minute);
      const count: KeyCount = { type: 'keys', circuit, at, opened: 0, closed: 0, keys: [] };
      this.minutes.set(circuit, { count, until: now + MINUTE });
      return false;
    }
    const { count } = minute;
    minute.timer ??= setTimeout(() => this.end(minute), minute.until - now).unref();
    count.at = at;
    if (++count.opened <= MORE_KEYS_NAMED && !count.keys.includes(key!)) count.keys.push(key!);
    return true;
  }

  closed({ circuit }: CircuitEventOf<'closed'>): void {
    const minute = this.minutes.get(circuit);
    if (minute) minute.count.closed++;
  }

  endAll(): void {
    for (const minute of this.minutes.values()) this.end(minute);
  }

  private end({ timer, count }: Minute): void {
    clearTimeout(timer);
    this.minutes.delete(count.circuit);
    if (timer) this.report(count);
  }
}
