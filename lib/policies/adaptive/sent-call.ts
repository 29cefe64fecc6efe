import type { Outcome } from '../../options/options.js';
import type { Attempt, Permit, Ticket } from '../../pipeline/contracts.js';
import { type Flow, IDLE_MS, type Traffic } from './traffic.js';

/** A call whose wait is over comes when it must, as a request does. */
export const canWait = ({ background, nested, outOfTime }: Ticket): boolean =>
  background && !nested && !outOfTime;

/** One attempt, from its sending until its first answer. Making it counts it as sent. */
export class SentCall implements Permit {
  readonly attempt: Attempt;
  /** Whether it can wait. */
  readonly background: boolean;
  readonly nested: boolean;
  /** The time since the call before it. */
  readonly gapMs: number;
  readonly flow: Flow;
  /** Its number in the order of sending, among the calls of its flow and among all. */
  readonly position: number;
  readonly serial: number;
  /** The calls in flight when it was sent, with itself. */
  readonly load: number;
  private recorded = false;

  constructor(
    private readonly issuer: { ended(call: SentCall, outcome: Outcome, error: unknown): void },
    ticket: Ticket,
    traffic: Traffic,
    readonly sentAt: number,
  ) {
    this.attempt = ticket.attempt;
    this.nested = ticket.nested;
    this.background = canWait(ticket);
    this.gapMs = Math.min(2 * IDLE_MS, sentAt - traffic.sentAt);
    this.flow = traffic.flowOf(this.background);
    this.position = this.flow.send(sentAt);
    this.serial = traffic.sent;
    this.load = traffic.inFlight;
  }

  /** Our own timeout, or 0. */
  get timeoutMs(): number {
    return this.attempt.call.options.timeout || 0;
  }

  /** The length of a stream says nothing of a queue, so its first item ends it here. */
  firstItem(): void {
    this.record('success', undefined);
  }

  refund(): void {
    this.record('ignored', undefined);
  }

  record(outcome: Outcome, error: unknown): void {
    if (this.recorded) return;
    this.recorded = true;
    this.issuer.ended(this, outcome, error);
  }
}
