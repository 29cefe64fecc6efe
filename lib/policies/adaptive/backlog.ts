import { Queue } from '../../pipeline/queue.js';
import type { Ticket } from './traffic.js';

/** Knows the time that our own event loop has lost. */
export interface Stalls {
  between(start: number, now: number): number;
}

/**
 * The calls sent since the last that was answered in good time. In a queue, or a hang, the first
 * of them grow old. A slow or lost call among quick ones is overtaken, and drops out.
 */
export class Backlog {
  private readonly calls = new Queue<Ticket>();
  private answeredAt = -Infinity;

  get empty(): boolean {
    return this.calls.size === 0;
  }

  /** The call whose wait says how long the queue is. One or two may be late by chance. */
  get telling(): Ticket | undefined {
    return this.calls.first?.after?.after?.item;
  }

  add(call: Ticket): void {
    call.inBacklog = this.calls.push(call);
  }

  /** For a call that never stood in a queue, or left it. */
  forget(call: Ticket): void {
    this.calls.remove(call.inBacklog);
  }

  answered({ serial }: Ticket, inGoodTime: boolean, now: number): void {
    this.answeredAt = now;
    if (!inGoodTime) return;
    const { calls } = this;
    while (calls.first && calls.first.item.serial <= serial) calls.remove(calls.first);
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
