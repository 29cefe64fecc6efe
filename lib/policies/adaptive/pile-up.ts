// A pile-up is live calls that are overdue while the number in flight keeps growing. A batch, a pool
// and slow work are none, however long they take. Nor is a slow or lost call among quick ones, since
// a call is overdue only until it or a later one has been answered.
//
// It follows no single call. Now and then, as a call comes, it notes how things stand, and compares
// that with the notes that are old enough to be overdue.
import type { EventLoopLag } from '../../pipeline/event-loop-lag.js';
import type { Traffic } from './traffic.js';

/** The growth that is more than chance: where calls will time out, and where they may be slow work. */
const GROWTH = { withTimeout: 3, without: 20 };
/** Few calls never grow that fast, so it is also enough that so many looks find more and no answer. */
const STEADY_GROWTH = 40;
/** Under a high load, chance alone makes it vary by its root. */
const GROWTH_IN_ROOTS = 2;
/** Before the first answer, nothing says how long the work takes. */
const COLD = { ms: 60_000, growth: 1000, lookEveryMs: 100 };
/** The looks in the time that makes a call overdue. With more, a burst would be judged before it could be answered. */
const LOOKS = 10;

/** How things stood just after one call was sent. */
interface Note {
  readonly serial: number;
  readonly at: number;
  readonly load: number;
  readonly answers: number;
}

/** Either nothing is answered, or only `cleared` calls are in good time. */
export type PileUp = { readonly isHang: boolean; readonly cleared: number };

const NO_NOTES: Note[] = [];

export class PileUpWatch {
  nextLookAt = 0;
  /** Oldest first. Only the newest of those that are overdue is kept. */
  private notes = NO_NOTES;
  private answers = 0;
  private timeouts = 0;
  private newestAnswered = 0;
  /** The looks since the last answer that have found more calls than the one before. */
  private rises = 0;

  succeeded(serial: number): void {
    this.answers++;
    this.rises = 0;
    if (serial > this.newestAnswered) this.newestAnswered = serial;
  }

  forget(): void {
    this.notes = NO_NOTES;
    this.rises = 0;
  }

  /** A call that has timed out has left, but the dependency still has it in its queue. */
  timedOut(): void {
    this.timeouts++;
  }

  /** `ownMs` is our timeout, or 0. */
  look(traffic: Traffic, ownMs: number, lag: EventLoopLag, now: number): PileUp | undefined {
    const { usualMs, sent: serial, sentAt: at } = traffic;
    const { inFlight } = traffic.live;
    const load = inFlight + this.timeouts;
    const isCold = Number.isNaN(usualMs);
    const lateMs = isCold ? COLD.ms : traffic.lateMs(ownMs);
    // Only the user's own timeout says that calls may take longer.
    const hungMs = isCold ? COLD.ms : Math.max(traffic.patienceWithoutTimeout, ownMs) / 2;
    this.nextLookAt = Math.ceil(
      now + (isCold ? COLD.lookEveryMs : Math.min(lateMs, hungMs) / LOOKS),
    );
    if (inFlight === 0) {
      this.forget();
      return undefined;
    }

    const unanswered = this.notes.filter((note) => note.serial > this.newestAnswered);
    if (!isCold && load > (unanswered.at(-1)?.load ?? load)) this.rises++;
    const notes = [...unanswered, { serial, at, load, answers: this.answers }];
    const olderThan = (ms: number): number =>
      notes.findLastIndex((note) => now - note.at - lag.between(note.at, now) >= ms);
    const [lateIndex, hungIndex] = [olderThan(lateMs), olderThan(hungMs)];
    const [late, hung] = [notes[lateIndex], notes[hungIndex]];
    this.notes = notes.slice(Math.max(0, Math.min(lateIndex, hungIndex)));

    if (hung && traffic.isSilentSince(hung.at, now)) {
      // The newest calls may yet be answered.
      const growth = notes[olderThan(Math.min(hungMs / 2, 3 * usualMs || 0))]!.load - hung.load;
      if (growth >= (isCold ? COLD.growth : GROWTH.without) || this.rises >= STEADY_GROWTH)
        return { isHang: true, cleared: inFlight };
    }
    if (!late || isCold) return undefined;
    const least = traffic.timeout(ownMs) < Infinity ? GROWTH.withTimeout : GROWTH.without;
    if (load - late.load < Math.max(least, GROWTH_IN_ROOTS * Math.sqrt(inFlight / 2)))
      return undefined;
    // Only our own timeout is sure enough to refuse calls before anything has failed.
    if (traffic.isSilentSince(late.at, now))
      return ownMs > 0 ? { isHang: false, cleared: inFlight } : undefined;
    const cleared = ((this.answers - late.answers) * lateMs) / (now - late.at);
    return { isHang: false, cleared };
  }
}
