import type { CircuitSnapshot } from 'nestjs-circuit-breaker';
import type { Guard } from './jobs/play.js';
import { table } from './report.js';
import { type Timing, toldMs } from './settings.js';

const COLUMNS = [
  'sent',
  'served',
  '429',
  '5xx',
  'other',
  'timed out',
  'refused',
  'lost',
  'live served',
  'live lost',
  'doomed',
] as const;
const REFUSALS: unknown[] = ['CIRCUIT_OPEN', 'THROTTLED', 'BULKHEAD_FULL'];

type Column = (typeof COLUMNS)[number];

function columnOf({ name, status = 0 }: Error & { status?: number }): Column {
  if (name === 'TimeoutError') return 'timed out';
  if (status === 429) return '429';
  return status >= 500 ? '5xx' : 'other';
}

/** Watches a contestant from outside, and keeps a row for each step of virtual time. */
export class Trace {
  private readonly rows = [['s', 'in flight', ...COLUMNS, 'state', 'limit']];
  private readonly counts = new Map<Column, number>();
  private inFlight = 0;
  private timeoutMs = Infinity;
  private seconds = 0;

  constructor(private readonly stepMs: number) {}

  /** To be called in virtual time, at its start. */
  start(timing: Timing, snapshot?: () => CircuitSnapshot): void {
    this.timeoutMs = toldMs(timing);
    setInterval(() => this.addRow(snapshot?.()), this.stepMs);
  }

  watch(protect: Guard, live: boolean): Guard {
    return (work, doomed) =>
      protect(() => this.attempt(work())).then(
        () => this.count(live ? 'live served' : 'served'),
        (error: { code?: string }) => {
          if (REFUSALS.includes(error.code)) this.count('refused');
          if (doomed) this.count('doomed');
          else this.count(live ? 'live lost' : 'lost');
          throw error;
        },
      );
  }

  print(title: string): void {
    table(
      `${title}\nCounts are for the step that ends at that second. State and limit are the first instance's.`,
      [...this.rows, [(this.seconds + this.stepMs / 1000).toFixed(2), ...this.cells(), '', '']],
    );
  }

  private count(column: Column): void {
    this.counts.set(column, (this.counts.get(column) ?? 0) + 1);
  }

  private attempt(answer: Promise<void>): Promise<void> {
    this.count('sent');
    this.inFlight++;
    void new Promise<Column | void>((end) => {
      if (this.timeoutMs < Infinity) setTimeout(end, this.timeoutMs, 'timed out');
      answer.then(end, (error: Error) => end(columnOf(error)));
    }).then((failure) => {
      this.inFlight--;
      if (failure) this.count(failure);
    });
    return answer;
  }

  private cells(): string[] {
    return [this.inFlight, ...COLUMNS.map((column) => this.counts.get(column) ?? '')].map(String);
  }

  /** A step in which nothing happened or changed gets no row. */
  private addRow(snapshot?: CircuitSnapshot): void {
    const { state = '', limit = {} } = snapshot ?? {};
    const limits = Object.entries(limit)
      .map((entry) => entry.join(' '))
      .join(', ');
    const changed = this.rows.at(-1)!.slice(-2).join() !== [state, limits].join();
    this.seconds = performance.now() / 1000;
    if (changed || this.counts.size > 0)
      this.rows.push([this.seconds.toFixed(2), ...this.cells(), state, limits]);
    this.counts.clear();
  }
}
