import type { Entries, PageCursor, Reply, Update } from './format.js';
import { REDIS_TIMEOUT_MS } from './connection.js';

const UNKNOWN = -1;
const FIRST_PAGE = { pass: 1, cursor: '0' };

export interface StateListener {
  onScanStart(): void;
  /** `askedAt` is when a page was asked for: an update that has come since may be newer. */
  onEntries(entries: Entries, version: number, askedAt?: number): void;
  onScanEnd(): void;
  /** How many actions it knows Redis to hold. */
  storedActions(): number;
}

/** One reading of the whole state, a page at a time. It has no `next` before its first page. */
export interface Scan {
  next?: PageCursor;
}

/**
 * Keeps this instance's copy of the state complete. Every change has a version, and is published
 * with the version before it. A gap shows that an update was missed, and starts a new scan.
 */
export class StateSync {
  scan?: Scan = {};
  /** Every change up to this one is known, or will be when the scan ends. */
  version = UNKNOWN;
  /** The versions of the latest unbroken run of updates, which may have overtaken a page. */
  private received = { from: Infinity, to: UNKNOWN };
  private awaitingUpdate = false;

  constructor(
    private readonly listener: StateListener,
    private readonly wake: () => void,
  ) {}

  startOver(): void {
    this.scan = {};
    this.version = UNKNOWN;
    this.received = { from: Infinity, to: UNKNOWN };
  }

  /** To be called as the page is asked for. */
  nextPage({ next }: Scan): PageCursor {
    if (!next) this.listener.onScanStart();
    return next ?? FIRST_PAGE;
  }

  onUpdate(update: Update): void {
    if (update.version <= this.version || update.version === update.previous) return;
    const from = update.previous === this.received.to ? this.received.from : update.previous;
    this.received = { from, to: update.version };
    this.advance(this.version);
    this.listener.onEntries(update, update.version);
  }

  /** `scan` is the one that the request asked a page for. */
  onReply(reply: Reply, scan: Scan | undefined, askedAt: number): void {
    // The reply has our own changes, in case we cannot subscribe.
    if (reply.version > Math.max(this.version, reply.previous)) {
      if (reply.previous === this.version) this.advance(reply.version);
      this.listener.onEntries(reply, reply.version);
    }
    if (reply.page && scan && scan === this.scan) {
      if (!scan.next) this.advance(reply.version);
      this.listener.onEntries(reply.page, reply.version, askedAt);
      scan.next = reply.page.next;
      if (scan.next) return;
      this.scan = undefined;
      this.listener.onScanEnd();
    } else if (reply.actionCount !== undefined && !this.scan) {
      this.rescanIfBehind(reply.version, reply.actionCount);
    }
  }

  private advance(version: number): void {
    this.version = version >= this.received.from ? Math.max(version, this.received.to) : version;
  }

  private rescanIfBehind(version: number, actionCount: number): void {
    if (version === this.version && actionCount !== this.listener.storedActions()) this.startOver();
    else if (version > this.version && !this.awaitingUpdate) {
      // In a busy fleet some update is always on its way, so it gets time to arrive.
      this.awaitingUpdate = true;
      setTimeout(() => {
        this.awaitingUpdate = false;
        if (this.scan || this.version >= version) return;
        this.startOver();
        this.wake();
      }, REDIS_TIMEOUT_MS).unref();
    }
  }
}
