import type { EventLoopLag } from '../../pipeline/event-loop-lag.js';
import { LinkedQueue } from '../../pipeline/linked-queue.js';
import type { SentCall } from './traffic.js';

/** So many calls in flight together are a burst. */
const BURST = 3;
/** In timeouts. Less would keep an instance that calls seldom from ever seeing a queue. */
const OLD_AFTER = 5;

/**
 * The calls sent since the last that was answered in good time. In a queue, or a hang, the first
 * of them grow old. A slow or lost call among quick ones is overtaken, and drops out.
 */
export class Backlog {
  private readonly calls = new LinkedQueue<SentCall>();
  private answeredAt = -Infinity;

  get empty(): boolean {
    return this.calls.size === 0;
  }

  /** The call whose wait says how long the queue is. One or two may be late by chance. */
  get thirdOldest(): SentCall | undefined {
    return this.calls.first?.after?.after?.item;
  }

  add(call: SentCall): void {
    call.node = this.calls.push(call);
  }

  /** For a call that never stood in a queue, or left it. */
  forget(call: SentCall): void {
    this.calls.remove(call.node);
  }

  /** Whether no call that was sent after this one has been answered in good time. */
  has(call: SentCall): boolean {
    return call.node?.owner === this.calls;
  }

  /**
   * With no call in flight, whether its late answers still say anything. They do not if they were
   * a burst that has drained, or came long ago.
   */
  isOutOfDate(now: number): boolean {
    const call = this.thirdOldest ?? this.calls.first?.item;
    return (
      !call ||
      call.load >= BURST ||
      now > Math.max(this.answeredAt, call.sentAt) + OLD_AFTER * call.timeoutMs
    );
  }

  answered({ serial }: SentCall, inGoodTime: boolean, now: number): void {
    this.answeredAt = now;
    if (!inGoodTime) return;
    const { calls } = this;
    while (calls.first && calls.first.item.serial <= serial) calls.remove(calls.first);
  }

  /** The call that shows calls to be taking over `late` of their timeout, if they are. */
  overdue(late: number, now: number, lag: EventLoopLag | undefined): SentCall | undefined {
    const call = this.thirdOldest;
    if (!call) return undefined;
    const excess = now - call.sentAt - late * call.timeoutMs;
    return excess > (lag?.between(call.sentAt, now) ?? 0) ? call : undefined;
  }

  /** Whether nothing at all was answered in the later half of a call's wait. */
  silentFor({ sentAt }: SentCall, now: number): boolean {
    return this.answeredAt < (sentAt + now) / 2;
  }
}
