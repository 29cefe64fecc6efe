import type { Permit } from '../../pipeline/contracts.js';
import type { EntryId } from '../../pipeline/quota-ledger.js';
import { detached } from '../../pipeline/scope.js';
import type { Note, SharedWindow } from './shared-window.js';

/** Long enough for the calls to be on their way, unless the event loop is busy. */
const START_CHECK_MS = 5;

/** One window's entry for the calls of a grant. */
export interface GrantEntry {
  readonly window: SharedWindow;
  readonly ticket: EntryId;
  /** An answer that comes within this long is taken for the time at which the call was counted. */
  readonly trustsAnswersFor: number;
}

export interface GrantListener {
  /** There is something to tell Redis that others may be waiting for. */
  reportSoon(): void;
  forgetRefusals(): void;
}

/**
 * The calls that one reply has admitted. Redis takes them to reach the provider within the window's
 * margin. A grant reports when that was sooner, as all were answered, or may have been later.
 */
export class Grant {
  private readonly startedAt = performance.now();

  constructor(
    private readonly entries: readonly GrantEntry[],
    private unanswered: number,
    askedAt: number,
    private readonly listener: GrantListener,
  ) {
    detached(() => setTimeout(() => this.checkStart(askedAt), START_CHECK_MS).unref());
  }

  permitFor(cost: number, background: boolean): Required<Pick<Permit, 'record' | 'refund'>> {
    return {
      record: () => this.ended(),
      refund: () => {
        for (const { window, ticket } of this.entries) {
          window.note(ticket, { refund: [cost, background] });
        }
        this.listener.forgetRefusals();
        this.listener.reportSoon();
        this.ended();
      },
    };
  }

  /** A slow reply or a busy event loop may have used up the margin, which then starts anew. */
  private checkStart(askedAt: number): void {
    const now = performance.now();
    if (this.unanswered === 0) return;
    for (const entry of this.entries) {
      const { margin } = entry.window;
      if (now - START_CHECK_MS - askedAt > margin / 2) {
        this.tell(entry, { countedBy: now + margin });
      }
    }
  }

  private ended(): void {
    const now = performance.now();
    this.unanswered--;
    for (const entry of this.entries) {
      const ms = now - this.startedAt;
      if (ms >= entry.trustsAnswersFor) continue;
      if (this.unanswered === 0) this.tell(entry, { answeredAt: now });
      else if (ms > entry.window.margin / 2) this.tell(entry, { countedBy: now });
    }
  }

  private tell({ window, ticket }: GrantEntry, note: Note): void {
    window.note(ticket, note);
    if (window.isContended) this.listener.reportSoon();
  }
}
