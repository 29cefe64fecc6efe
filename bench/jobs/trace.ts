import type { Protect } from '../drills/play.js';
import { table } from '../report.js';
import type { Client, Contestant } from './play.js';

const COLUMNS = [
  'sent',
  'served',
  '429',
  '5xx',
  'timed out',
  'refused',
  'lost',
  'live served',
  'live lost',
] as const;
const REFUSALS: unknown[] = ['CIRCUIT_OPEN', 'THROTTLED', 'BULKHEAD_FULL'];

type Column = (typeof COLUMNS)[number];

/** Watches a contestant from outside, and keeps a row for each step of virtual time. */
export class Trace {
  private readonly rows = [['s', 'in flight', ...COLUMNS, 'state', 'limit']];
  private readonly counts = new Map<Column, number>();
  private inFlight = 0;
  private clients: Client[] = [];
  private seconds = 0;

  constructor(private readonly stepMs: number) {}

  watch(contestant: Contestant): Contestant {
    return async (workload) => {
      const { timeoutMs, group } = workload;
      this.clients = await contestant(workload);
      setInterval(() => this.addRow(), this.stepMs);
      return this.clients.map(({ patient, urgent }) => ({
        patient: this.counting(patient, timeoutMs, false),
        urgent: this.counting(urgent, timeoutMs, group === 'shared'),
      }));
    };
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

  private counting(protect: Protect, timeoutMs: number, live: boolean): Protect {
    return (work) =>
      protect(() => this.attempt(work(), timeoutMs)).then(
        () => this.count(live ? 'live served' : 'served'),
        (error: { code?: string }) => {
          if (REFUSALS.includes(error.code)) this.count('refused');
          this.count(live ? 'live lost' : 'lost');
          throw error;
        },
      );
  }

  private attempt(answer: Promise<void>, timeoutMs: number): Promise<void> {
    this.count('sent');
    this.inFlight++;
    void new Promise<Column | void>((end) => {
      if (timeoutMs < Infinity) setTimeout(end, timeoutMs, 'timed out');
      answer.then(end, ({ status }: { status: number }) => end(status === 429 ? '429' : '5xx'));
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
  private addRow(): void {
    const { state = '', limit = {} } = this.clients[0]!.snapshot?.() ?? {};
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
