import { PATIENCE } from './connection.js';
import type { Bookmark, Entries, News, Reply } from './format.js';

const UNKNOWN = -1;
const FIRST_PAGE = { pass: 1, cursor: '0' };

export interface ReplicaListener {
  readingStarted(): void;
  /** `askedAt` is when a page was asked for: what was heard since may be newer. */
  learn(entries: Entries, version: number, askedAt?: number): void;
  readingEnded(): void;
  /** How many actions it knows Redis to hold. */
  storedActions(): number;
}

/** One reading of the whole state. It has no `next` before its first page. */
export interface Reading {
  next?: Bookmark;
}

/** Keeps this instance's copy of the state whole: by news, and by reading it all if some is missed. */
export class Replica {
  reading?: Reading = {};
  /** Every change up to this one is known, or will be when the reading ends. */
  version = UNKNOWN;
  /** The latest unbroken run of news, which may have overtaken a page. */
  private run = { from: Infinity, to: UNKNOWN };
  private awaitingNews = false;

  constructor(
    private readonly listener: ReplicaListener,
    private readonly wake: () => void,
  ) {}

  startOver(): void {
    this.reading = {};
    this.version = UNKNOWN;
    this.run = { from: Infinity, to: UNKNOWN };
  }

  /** To be called as the page is asked for. */
  bookmark({ next }: Reading): Bookmark {
    if (!next) this.listener.readingStarted();
    return next ?? FIRST_PAGE;
  }

  heard(news: News): void {
    if (news.version <= this.version || news.version === news.previous) return;
    const from = news.previous === this.run.to ? this.run.from : news.previous;
    this.run = { from, to: news.version };
    this.advance(this.version);
    this.listener.learn(news, news.version);
  }

  /** `reading` is the one that the request asked a page for. */
  answered(reply: Reply, reading: Reading | undefined, askedAt: number): void {
    // Our own changes come as news too, unless we are deaf.
    if (reply.version > Math.max(this.version, reply.previous)) {
      if (reply.previous === this.version) this.advance(reply.version);
      this.listener.learn(reply, reply.version);
    }
    if (reply.page && reading && reading === this.reading) {
      if (!reading.next) this.advance(reply.version);
      this.listener.learn(reply.page, reply.version, askedAt);
      reading.next = reply.page.next;
      if (reading.next) return;
      this.reading = undefined;
      this.listener.readingEnded();
    } else if (reply.actionCount !== undefined && !this.reading) {
      this.compare(reply.version, reply.actionCount);
    }
  }

  private advance(version: number): void {
    this.version = version >= this.run.from ? Math.max(version, this.run.to) : version;
  }

  private compare(version: number, actionCount: number): void {
    if (version === this.version && actionCount !== this.listener.storedActions()) this.startOver();
    else if (version > this.version && !this.awaitingNews) {
      // In a busy fleet some news is always on its way.
      this.awaitingNews = true;
      setTimeout(() => {
        this.awaitingNews = false;
        if (this.reading || this.version >= version) return;
        this.startOver();
        this.wake();
      }, PATIENCE).unref();
    }
  }
}
