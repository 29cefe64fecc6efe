import type { Outcome } from '../../options/options.js';
import type { Attempt, Call, Permit, Ticket } from '../../pipeline/contracts.js';
import { type Flow, IDLE_MS, type SentCall, type Traffic } from './traffic.js';

interface Issuer {
  ended(permit: AdaptivePermit, outcome: Outcome, error: unknown): void;
}

/** A call whose wait is over comes when it must, as a request does. */
export const canWait = ({ background, nested, outOfTime }: Ticket): boolean =>
  background && !nested && !outOfTime;

/** One attempt, from its sending until its first answer. Making it counts the call as sent. */
export class AdaptivePermit implements Permit, SentCall {
  readonly attempt: Attempt;
  readonly background: boolean;
  readonly nested: boolean;
  readonly gapMs: number;
  readonly flow: Flow;
  readonly position: number;
  readonly serial: number;
  readonly load: number;
  private recorded = false;

  constructor(
    private readonly issuer: Issuer,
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

  get call(): Call {
    return this.attempt.call;
  }

  get timeoutMs(): number {
    return this.call.options.timeout || 0;
  }

  get attemptNumber(): number {
    return this.attempt.number;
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
