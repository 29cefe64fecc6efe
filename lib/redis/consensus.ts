import type { Transition } from '../breaker/state.js';
import type { Cell } from '../registry/cell.js';
import { eventBase, present, snapshotOf } from '../registry/reports.js';
import type { StoreHost } from '../registry/store.js';
import type { Exchange } from './exchange.js';
import { aim, MAX_ENTRIES } from './format.js';
import { type Known, takesPart, type Verdicts } from './verdicts.js';

const HEARTBEATS_TO_SHRINK = 3;

/** Turns local openings into votes, and the fleet's verdicts into local state. */
export class Consensus {
  /** A vote is spent when the fleet closes, and a new one takes a closing of one's own. */
  private readonly votes = new Map<Cell, 'cast' | 'spent'>();
  private size = 1;
  /** The fleet's size of late, since just after an outage of Redis each seems to be alone. */
  private largest = { size: 1, age: 0 };

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly verdicts: Verdicts,
    private readonly quorum: number | undefined,
  ) {}

  changed(cell: Cell, { from, to, trigger, at }: Transition): void {
    const followed = this.verdicts.followedBy(cell);
    if (to.state === 'closed' || cell.breaker.override) {
      this.withdraw(cell);
      if (followed && trigger === 'probe') this.overrule(followed);
    } else if (to.state === 'open' && trigger === 'probe') {
      if (!followed) return;
      const { generation } = followed;
      void this.exchange.ask({ op: 'reopen', ...aim(cell), generation, wait: to.until - at });
    } else if (from.state === 'closed' && trigger !== 'manual' && trigger !== 'fleet') {
      this.votes.set(cell, 'cast');
      void this.vote(cell);
    }
  }

  withdraw(cell: Cell): void {
    if (this.votes.get(cell) === 'cast') void this.exchange.ask({ op: 'withdraw', ...aim(cell) });
    this.votes.delete(cell);
  }

  follow(cell: Cell, { open, deadline, reason, trip }: Known): void {
    const now = performance.now();
    const wait = Math.max(0, deadline - this.exchange.clock.fromLocal(now));
    const cause = { trigger: 'fleet', reason: trip?.reason || reason } as const;
    const taken = trip?.session === this.exchange.session && !cell.breaker.closed;
    if (trip && wait > 0 && !taken) {
      const order = { action: 'trip', reason: trip.reason, instance: trip.instance, wait } as const;
      this.host.circuits.get(cell.name)!.obey(cell.key, order);
    } else if (!takesPart(cell)) {
      return;
    } else if (open) {
      cell.breaker.open(cause, now, wait);
    } else if (this.votes.has(cell)) {
      this.votes.set(cell, 'spent');
      cell.breaker.halfOpen(cause, now);
    } else if (!cell.breaker.closed) {
      cell.breaker.close(cause, now);
    }
  }

  counted(size: number): void {
    this.size = size;
    if (size >= this.largest.size) this.largest = { size, age: 0 };
  }

  /** Called at each heartbeat. In a fleet that has shrunk, the votes already cast may be enough. */
  age(): void {
    if (++this.largest.age <= HEARTBEATS_TO_SHRINK) return;
    this.largest = { size: this.size, age: 0 };
    this.voteAgain();
  }

  restate(): void {
    for (const verdict of this.verdicts.values()) {
      if (verdict.overruled) this.overrule(verdict);
    }
    this.voteAgain();
  }

  private voteAgain(): void {
    const voters = [...this.votes].filter(([, vote]) => vote === 'cast').slice(0, MAX_ENTRIES);
    for (const [cell] of voters) void this.vote(cell);
  }

  private overrule(verdict: Known): void {
    verdict.overruled = true;
    void this.exchange.ask({ op: 'close', ...aim(verdict), generation: verdict.generation });
  }

  private async vote(cell: Cell): Promise<void> {
    if (!takesPart(cell)) return;
    const { window, lastFailure, retryAfterMs = 0 } = snapshotOf(cell, {});
    const votes = await this.exchange.ask({
      op: 'vote',
      ...aim(cell),
      generation: this.verdicts.of(cell)?.generation ?? 0,
      wait: retryAfterMs,
      quorum: this.quorum,
      size: this.largest.size,
    });
    // The deciding vote writes the fleet's opening down. A lone one has its own entry already.
    if (!votes || votes === 1) return;
    const change = {
      from: 'closed',
      trigger: 'fleet',
      reason: `${votes} instances opened it`,
    } as const;
    const details = { window, retryAfterMs, lastFailure };
    this.host.record(present({ type: 'opened', ...eventBase(cell), ...change, ...details }));
  }
}
