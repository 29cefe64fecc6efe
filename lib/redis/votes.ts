import type { SharedPartition, StoreHost } from '../circuits/store.js';
import { eventBase, present } from '../events/reports.js';
import type { Exchange } from './exchange.js';
import { aim, idOf } from './format.js';
import type { StoreSettings } from './settings.js';
import type { Verdicts } from './verdicts.js';

const HEARTBEATS_TO_SHRINK = 3;
const RECAST_PER_HEARTBEAT = 20;
/** An adaptive circuit opens for a moment at a hiccup, which is no business of the fleet's. */
const HICCUP_MS = 1000;

interface Vote {
  readonly id: string;
  readonly partition: SharedPartition;
  /** Set while it is held back. */
  timer?: NodeJS.Timeout;
  /** The fleet has closed since. A new vote takes a closing of one's own. */
  spent?: boolean;
}

/** A set of names, each as JSON, since Lua refuses some of what users can type. */
type Names = Record<string, true>;

const listOf = (names: Names): string[] =>
  Object.keys(names)
    .map((name) => JSON.parse(name) as string)
    .sort();

/** The circuits and keys that this instance has opened by its own rules. */
export class Votes {
  private readonly votes = new Map<string, Vote>();
  /** The fleet's size of late, since just after an outage of Redis each seems to be alone. */
  private largest = { size: 1, age: 0 };

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly verdicts: Verdicts,
    private readonly settings: StoreSettings,
  ) {}

  add(partition: SharedPartition): void {
    const vote: Vote = { id: idOf(partition), partition };
    this.votes.set(vote.id, vote);
    if (!partition.settings().adaptive) return void this.cast(vote);
    vote.timer = setTimeout(() => {
      vote.timer = undefined;
      if (this.isUndecided(vote)) void this.cast(vote);
    }, HICCUP_MS).unref();
  }

  /** Returns whether there was a vote to spend. */
  spend(partition: SharedPartition): boolean {
    const vote = this.votes.get(idOf(partition));
    if (vote) vote.spent = true;
    return vote !== undefined;
  }

  addSpent(partition: SharedPartition): void {
    const id = idOf(partition);
    this.votes.set(id, { id, partition, spent: true });
  }

  withdraw(partition: SharedPartition): void {
    const id = idOf(partition);
    const vote = this.votes.get(id);
    this.votes.delete(id);
    clearTimeout(vote?.timer);
    if (vote && !vote.spent && !vote.timer) void this.exchange.ask({ op: 'withdraw', id });
  }

  async voters(partition: SharedPartition): Promise<string[] | undefined> {
    const names = await this.exchange.ask<Names>({ op: 'voters', id: idOf(partition) });
    return names ? listOf(names) : undefined;
  }

  counted(): void {
    const { size } = this.exchange;
    if (size >= this.largest.size) this.largest = { size, age: 0 };
  }

  /** Votes already cast may have become enough, or have been evicted. */
  heartbeat(): void {
    if (++this.largest.age > HEARTBEATS_TO_SHRINK)
      this.largest = { size: this.exchange.size, age: 0 };
    this.recast(RECAST_PER_HEARTBEAT);
  }

  recast(limit: number): void {
    const undecided = [...this.votes.values()].filter((vote) => this.isUndecided(vote));
    for (const vote of undecided.slice(0, limit)) {
      // To the back of the line.
      this.votes.delete(vote.id);
      this.votes.set(vote.id, vote);
      void this.cast(vote);
    }
  }

  private isUndecided({ id, spent, timer }: Vote): boolean {
    return !spent && !timer && !this.verdicts.saysOpen(id);
  }

  private async cast({ partition }: Vote): Promise<void> {
    const incident = partition.incident();
    if (!incident || !partition.takesPart()) return;
    const { clock, joinedAt, lifetime } = this.exchange;
    const { window, lastFailure, retryAfterMs = 0 } = partition.snapshot();
    const openedAt = Math.round(clock.fromLocal(incident.openedAt));
    const decision = await this.exchange.ask<{ votes: number; names: Names }>({
      op: 'vote',
      ...aim(partition),
      vote: { name: JSON.stringify(this.settings.instance), openedAt, joinedAt, lifetime },
      generation: this.verdicts.of(partition)?.generation ?? 0,
      wait: retryAfterMs,
      quorum: this.settings.quorum,
      size: this.largest.size,
    });
    // The deciding vote writes the fleet's opening down. A lone one has its own entry already.
    if (!decision || decision.votes === 1) return;
    const reason = `${decision.votes} instances opened it`;
    const change = { from: 'closed', trigger: 'fleet', reason } as const;
    const details = { window, retryAfterMs, lastFailure, instances: listOf(decision.names) };
    this.host.record(present({ type: 'opened', ...eventBase(partition), ...change, ...details }));
  }
}
