import { Logger } from '@nestjs/common';
import type { Log } from '../events/event-bus.js';
import type { CircuitEvent, HistoryEntry } from '../types/events.js';

/** What a line is about: an event, or else at most a circuit. */
type Subject = CircuitEvent | HistoryEntry | { type?: undefined; circuit?: string };

/** Writes to Nest's logger, in the form that the `logs` option asks for. */
export class AppLog implements Log {
  private readonly logger = new Logger('CircuitBreaker');

  constructor(private readonly form: 'text' | 'json' | boolean) {}

  log(message: string, subject?: Subject): void {
    this.write('log', message, subject);
  }

  warn(message: string, subject?: Subject): void {
    this.write('warn', message, subject);
  }

  error(message: string, subject?: Subject): void {
    this.write('error', message, subject);
  }

  private write(level: keyof Log, msg: string, { type, ...facts }: Subject = {}): void {
    if (!this.form) return;
    // `msg` is where pino looks for a line's text.
    this.logger[level](this.form === 'json' ? { msg, event: type ?? 'notice', ...facts } : msg);
  }
}
