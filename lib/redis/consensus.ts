import type { Transition } from '../breaker/state.js';
import { eventBase, present } from '../events/reports.js';
import type { SharedPartition, StoreHost } from '../circuits/store.js';
import type { Exchange } from './exchange.js';
import { aim, idOf, MAX_ENTRIES } from './format.js';
import type { Known, Verdicts } from './verdicts.js';

const HEARTBEATS_TO_SHRINK = 3;

/** Turns local openings into votes, and the fleet's verdicts into local state. */
export class Consensus {
  /** A vote is spent when the fleet closes, and a new one takes a closing of one's own. */
  private readonly votes = new Map<string, SharedPartition | 'spent'>();
  private size = 1;
  /** The fleet's size of late, since just after an outage of Redis each seems to be alone. */
  private largest = { size: 1, age: 0 };

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly verdicts: Verdicts,
    private readonly quorum: number | undefined,
  ) {}

  changed(partition: SharedPartition, { from, to, trigger, at }: Transition): void {
    const followed = this.verdicts.followedBy(partition);
    if (to.state === 'closed' || !partition.takesPart()) {
      this.withdraw(partition);
      if (followed && trigger === 'probe') this.overrule(followed);
    } else if (to.state === 'open' && trigger === 'probe') {
      if (!followed) return;
      const { generation } = followed;
      void this.exchange.ask({ op: 'reopen', ...aim(partition), generation, wait: to.until - at });
    } else if (from.state === 'closed' && trigger !== 'manual' && trigger !== 'fleet') {
      this.votes.set(idOf(partition), partition);
      void this.vote(partition);
    }
  }

  withdraw(partition: SharedPartition): void {
    if (typeof this.votes.get(idOf(partition)) === 'object')
      void this.exchange.ask({ op: 'withdraw', ...aim(partition) });
    this.votes.delete(idOf(partition));
  }

  follow(partition: SharedPartition, { open, deadline, reason, trip }: Known): void {
    const wait = Math.max(0, deadline - this.exchange.clock.now());
    const cause = trip?.reason || reason;
    const taken = trip?.session === this.exchange.session && partition.incident();
    if (trip && wait > 0 && !taken) {
      this.host.circuits.get(partition.name)!.obey(partition.key, { ...trip, wait });
    } else if (!partition.takesPart()) {
      return;
    } else if (open) {
      partition.follow('open', cause, wait);
    } else if (this.votes.has(idOf(partition))) {
      this.votes.set(idOf(partition), 'spent');
      partition.follow('half-open', cause);
    } else if (partition.incident()) {
      partition.follow('closed', cause);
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
    const voters = [...this.votes.values()].filter((vote) => vote !== 'spent');
    for (const partition of voters.slice(0, MAX_ENTRIES)) void this.vote(partition);
  }

  private overrule(verdict: Known): void {
    verdict.overruled = true;
    void this.exchange.ask({ op: 'close', ...aim(verdict), generation: verdict.generation });
  }

  private async vote(partition: SharedPartition): Promise<void> {
    if (!partition.takesPart()) return;
    const { window, lastFailure, retryAfterMs = 0 } = partition.snapshot();
    const votes = await this.exchange.ask({
      op: 'vote',
      ...aim(partition),
      generation: this.verdicts.of(partition)?.generation ?? 0,
      wait: retryAfterMs,
      quorum: this.quorum,
      size: this.largest.size,
    });
    // The deciding vote writes the fleet's opening down. A lone one has its own entry already.
    if (!votes || votes === 1) return;
    const reason = `${votes} instances opened it`;
    const change = { from: 'closed', trigger: 'fleet', reason } as const;
    const details = { window, retryAfterMs, lastFailure };
    this.host.record(present({ type: 'opened', ...eventBase(partition), ...change, ...details }));
  }
}
