import type { SentCall } from '../traffic.js';
import { FailureShareTest } from './failure-share-test.js';
import type { Finding } from './finding.js';
import { QueueTest } from './queue-test.js';
import { RejectionTest } from './rejection-test.js';

/** More would swamp a small server before its first answer, and fewer would cost a round each. */
const INITIAL_SIZE = 8;
/** A try for one more slot comes after this many successes for each failure that it may cost. */
const SUCCESSES_PER_FAILURE = 30;
/** After a queue, a try for more costs no call, so the window grows by this share in each round. */
const GROWTH_AFTER_QUEUE = 0.1;
/** After a call that cannot wait was turned away, this many must succeed before the window grows. */
const OTHERS_TO_SUCCEED = 40;
/** Times the job's usual share of failures, this is how many of theirs may come by chance. */
const CHANCE_FAILURES = 50;
const RECENT_ANSWERS = 8;

type Trigger = 'lateness' | 'shedding';

/**
 * How many of a job's calls may be in flight, found as TCP finds its congestion window. In slow
 * start each success adds a slot, which doubles the window in every round. Once the dependency has
 * queued or rejected calls, the window falls to what it can take. From there it grows slowly at
 * first and then ever faster, so that few calls are wasted and new room is still soon found.
 */
export class CongestionWindow {
  size = INITIAL_SIZE;
  /** What the dependency did to make it smaller. Absent in the first slow start. */
  trigger?: Trigger = undefined;
  readonly queueTest = new QueueTest();
  private readonly rejectionTest = new RejectionTest();
  private readonly shareTest = new FailureShareTest();
  private slowStartUntil = Infinity;
  /** Successes with a full window since the last sign of overload. */
  private streak = 0;
  /** The mean load of the latest successes. */
  private carried = 0;
  /** The number of the last call that was sent before rejections cut the window. */
  private cutAfter = 0;
  private failuresInARow = 0;
  private othersOwed = 0;
  /** By how much the other calls' failures exceed what chance explains. */
  private othersExcess = 0;
  /** For each sign of overload that is being followed up, the size from before it. */
  private readonly before = new Map<Trigger, number>();

  /** `inFlight` still counts this call, and `sent` counts all calls so far. */
  succeeded(call: SentCall, ms: number, inFlight: number, sent: number): void {
    this.carried += (call.load - this.carried) / RECENT_ANSWERS;
    this.rejectionTest.succeeded();
    this.failuresInARow = 0;
    this.follow(this.queueTest.answered(call, ms, sent), 'lateness');
    this.follow(this.shareTest.ended(call.serial, false, this.usedBy(call), sent), 'shedding');
    // A call from before the last cut says nothing about the present size.
    if (this.before.size > 0 || call.serial <= this.cutAfter) return;
    if (!this.queueTest.isLate(ms, call.timeoutMs)) this.grow(inFlight, sent);
  }

  /** `inFlight` no longer counts this call. */
  failed(call: SentCall, inFlight: number, sent: number): void {
    this.follow(this.shareTest.ended(call.serial, true, this.usedBy(call), sent), 'shedding');
    const isRejection = this.rejectionTest.failed(call.serial);
    // Slow failures come in no order, but too many with no success between them say the same.
    if (++this.failuresInARow < INITIAL_SIZE + this.size / 3 && !isRejection) return;
    // What is still in flight has been accepted, and nothing more would be.
    this.shrink(inFlight, 'shedding');
    this.cutAfter = sent;
    this.shareTest.startOver(sent);
    this.before.delete('shedding');
    // The fault may pass. So deep a fall is no overload, and the search starts again.
    const collapsed = this.carried >= INITIAL_SIZE && this.size < this.carried / 2;
    this.slowStartUntil = collapsed ? Infinity : Math.max(this.size, Math.floor(this.carried));
  }

  /** A call that is not the job's has failed. If it was turned away, the job leaves it room. */
  otherFailed(inFlight: number): void {
    const { usualShare } = this.rejectionTest;
    if (++this.othersExcess < CHANCE_FAILURES * usualShare) return;
    this.shrink(0.9 * inFlight - 1, 'shedding');
    this.othersOwed = OTHERS_TO_SUCCEED;
    this.othersExcess = 0;
  }

  otherSucceeded(): void {
    this.othersOwed = Math.max(0, this.othersOwed - 1);
    this.othersExcess = Math.max(0, this.othersExcess - 2.5 * this.rejectionTest.usualShare);
  }

  othersEnded(): void {
    this.othersOwed = 0;
  }

  /** The circuit has closed, and its dependency may be cold. */
  restart(): void {
    this.startSlowly(Math.max(2, Math.min(INITIAL_SIZE, this.carried), this.carried / 2));
    this.failuresInARow = 0;
    this.before.clear();
  }

  startSlowly(size: number): void {
    this.size = size;
    this.slowStartUntil = Infinity;
    this.trigger = undefined;
  }

  private usedBy({ load }: SentCall): number {
    return Math.min(this.size, Math.max(load, this.carried));
  }

  private follow(finding: Finding | undefined, trigger: Trigger): void {
    if (!finding) return;
    const before = this.before.get(trigger) ?? this.size;
    if (finding.is === 'overloaded') {
      this.before.set(trigger, before);
      return this.shrink(finding.load, trigger);
    }
    this.before.delete(trigger);
    if (finding.is === 'unrelated') this.startSlowly(before);
  }

  private shrink(size: number, trigger: Trigger): void {
    this.size = this.slowStartUntil = Math.max(1, Math.min(this.size, size));
    this.trigger = trigger;
    this.streak = 0;
  }

  /** A window that is not being used has not been shown to be safe, and stays as it is. */
  private grow(inFlight: number, sent: number): void {
    if (this.size < this.slowStartUntil) {
      if (2 * inFlight < this.size) return;
      this.size++;
      // An experiment would only hold up slow start, which rejections soon end by themselves.
      if (!this.trigger) this.shareTest.startOver(sent);
    } else if (inFlight + 1 > this.size && this.othersOwed === 0) {
      const cycle =
        this.trigger === 'lateness'
          ? 1 / GROWTH_AFTER_QUEUE
          : SUCCESSES_PER_FAILURE * this.rejectionTest.failuresNeeded;
      const cycles = ++this.streak / Math.max(cycle, 4 * this.size, SUCCESSES_PER_FAILURE);
      this.size += Math.min(1, (0.7 + cycles ** 3) / cycle);
    }
  }
}
