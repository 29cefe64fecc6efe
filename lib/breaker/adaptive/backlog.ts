import type { Ticket } from './traffic.js';

/** Knows the time that our own event loop has lost. */
export interface Stalls {
  between(start: number, now: number): number;
}

/** One or two calls in a row may be late by chance. */
const LATE_IN_A_ROW = 3;

/**
 * The calls sent since the last that was answered in good time. In a queue, or a hang, the first
 * of them grow old. A slow or lost call among quick ones is overtaken, and drops out.
 */
export class Backlog {
  private readonly calls: Ticket[];
  private answeredAt = -Infinity;

  constructor(first: Ticket) {
    this.calls = [first];
  }

  get empty(): boolean {
    return this.calls.length === 0;
  }

  /** The call whose wait says how long the queue is. */
  get telling(): Ticket | undefined {
    return this.calls.at(LATE_IN_A_ROW - 1);
  }

  add(call: Ticket): this {
    this.calls.push(call);
    return this;
  }

  /** For a call that never stood in a queue, or left it. */
  forget(call: Ticket): void {
    const index = this.calls.lastIndexOf(call);
    if (index >= 0) this.calls.splice(index, 1);
  }

  answered({ serial }: Ticket, inGoodTime: boolean, now: number): void {
    this.answeredAt = now;
    if (!inGoodTime) return;
    while (!this.empty && this.calls[0]!.serial <= serial) this.calls.shift();
  }

  /** The call that shows calls to be taking over `late` of their timeout, if they are. */
  overdue(late: number, now: number, stalls: Stalls | undefined): Ticket | undefined {
    const call = this.telling;
    if (!call) return undefined;
    const excess = now - call.sentAt - late * call.timeoutMs;
    return excess > (stalls?.between(call.sentAt, now) ?? 0) ? call : undefined;
  }

  /** Whether nothing at all was answered in the later half of a call's wait. */
  silentFor({ sentAt }: Ticket, now: number): boolean {
    return this.answeredAt < (sentAt + now) / 2;
  }
}
