import type { Catalog } from '../circuits/catalog.js';
import type { CircuitEventOf } from '../types/events.js';
import { floodEntry } from '../history/entries.js';
import { isSummary, opensByOrder, type Period } from '../history/period.js';
import { PerMinute } from '../events/per-minute.js';
import type { AppLog } from './app-log.js';
import * as lines from './log-lines.js';

/** Writes a line for each action, and for the start and the end of each period in the history. */
export class EventLog {
  private readonly begun = new WeakSet<Period>();
  private readonly reminders = new PerMinute();
  private readonly timeouts = new PerMinute();

  constructor(
    private readonly catalog: Catalog,
    private readonly log: AppLog,
  ) {}

  listen(): void {
    const { bus, history } = this.catalog;
    history.onPeriod = (period) => bus.safely("The app's logger", () => this.changed(period));
    bus.on('opened', (event) => this.remind(event));
    bus.on('action', (event) => {
      const level = ['reset', 'probe-now', 'configure'].includes(event.action) ? 'log' : 'warn';
      this.log[level](lines.action(event), event);
    });
    bus.on('timeout', (event) => {
      if (this.timeouts.isFirst(event.circuit)) this.log.warn(lines.timeout(event), event);
    });
    bus.on('store', (event) =>
      this.log[event.status === 'up' ? 'log' : 'warn'](lines.store(event), event),
    );
  }

  private changed(period: Period): void {
    const { kind, circuit, end, closing } = period;
    const isNew = !this.begun.has(period);
    this.begun.add(period);
    if (isSummary(period) && (isNew || end !== undefined)) {
      const subject = kind === 'flood' ? floodEntry(period) : { circuit };
      // Without a store, some brief changes have lines of their own, which count the others.
      if (kind === 'flood' || this.catalog.store) this.log.warn(lines.summary(period), subject);
    }
    // What an operator does is told by the action's line.
    if (isNew && !opensByOrder(period.cause)) this.began(period);
    if (closing?.type === 'unlimited') this.log.log(lines.unlimited(closing), closing);
    if (closing?.type === 'closed' && closing.trigger !== 'manual') {
      this.log.log(lines.closed(closing, this.catalog.get(circuit)), closing);
    }
  }

  private began({ circuit: name, key, start, opening }: Period): void {
    const circuit = this.catalog.get(name);
    if (opening?.type === 'opened') this.log.warn(lines.opened(opening, circuit), opening);
    if (opening?.type !== 'limited') return;
    // The line may have waited to see whether the limit lasts, and a limit moves all the time.
    const age = performance.now() - start;
    const limit = (age >= 1000 && circuit.peek(key)?.limit()) || opening.limit;
    this.log.warn(lines.limited({ ...opening, limit }, circuit, age), { ...opening, limit });
  }

  /** Failed probes make a line a minute, so that a long outage is not forgotten. Keys share theirs. */
  private remind(event: CircuitEventOf<'opened'>): void {
    const topic = JSON.stringify([event.circuit, event.key !== undefined]);
    if (event.from === 'closed') return void this.reminders.restart(topic);
    if (event.trigger === 'manual' || !this.reminders.isFirst(topic)) return;
    this.log.warn(lines.opened(event, this.catalog.get(event.circuit)), event);
  }
}
