import type { SharedPartition, StoreHost } from '../circuits/store.js';
import { eventBase, present } from '../events/reports.js';
import type { Decisions } from './decisions.js';
import { idOf, targetOf } from './format.js';
import type { RequestLoop } from './request-loop.js';
import type { StoreSettings } from './settings.js';

/**
 * How many votes the whole fleet may send in one heartbeat, and the least for each instance. A new
 * vote beyond its share waits among the renewals. More would let votes on many keys overload Redis.
 */
const NEW_VOTES = { fleet: 2000, instance: 20 };
const RENEWALS = { fleet: 100, instance: 1 };
/** Just after an outage of Redis each instance seems to be alone, so a smaller size is believed late. */
const HEARTBEATS_TO_SHRINK = 3;
/** An adaptive circuit opens for a moment at a hiccup, which is no business of the fleet's. */
const HICCUP_MS = 1000;

/** What a vote says, in local times. */
export interface Grounds {
  readonly openedAt: number;
  readonly failingSince: number;
  readonly expiresAt: number;
}

export interface Voter {
  readonly id: string;
  readonly partition: SharedPartition;
  /** Nothing, unless recent failures of its own back a vote. */
  grounds(): Grounds | undefined;
}

interface Vote {
  readonly voter: Voter;
  /** Set while it is held back as a possible hiccup. */
  timer?: NodeJS.Timeout;
  /** Until then, Redis may count it. */
  expiresAt: number;
}

/** A set of names, each as JSON, since Lua refuses some of what users can type. */
type Names = Record<string, true>;

const listOf = (names: Names): string[] =>
  Object.keys(names)
    .map((name) => JSON.parse(name) as string)
    .sort();

/**
 * Sends a vote for each circuit or key that this instance has opened by its own rules. A vote
 * expires, so a few are renewed at each heartbeat, which also puts back those that Redis has lost.
 */
export class Votes {
  /** The one that was sent longest ago comes first. */
  private readonly votes = new Map<string, Vote>();
  private recentSize = { size: 1, age: 0 };
  private newSinceHeartbeat = 0;

  constructor(
    private readonly host: StoreHost,
    private readonly requests: RequestLoop,
    private readonly decisions: Decisions,
    private readonly settings: StoreSettings,
  ) {}

  add(voter: Voter): void {
    const vote: Vote = { voter, expiresAt: 0 };
    this.votes.set(voter.id, vote);
    const sendFirst = (): void => {
      vote.timer = undefined;
      if (this.newSinceHeartbeat++ < this.shareOf(NEW_VOTES)) void this.send(vote);
    };
    // The failure that opened it is recorded later in this tick.
    if (voter.partition.settings().adaptive) vote.timer = setTimeout(sendFirst, HICCUP_MS).unref();
    else queueMicrotask(sendFirst);
  }

  withdraw(id: string): void {
    const vote = this.votes.get(id);
    if (!vote) return;
    this.votes.delete(id);
    clearTimeout(vote.timer);
    if (performance.now() < vote.expiresAt) void this.requests.send({ op: 'withdraw', id });
  }

  async voters(partition: SharedPartition): Promise<string[] | undefined> {
    const names = await this.requests.send<Names>({ op: 'voters', id: idOf(partition) });
    return names ? listOf(names) : undefined;
  }

  onReply(): void {
    const { size } = this.requests;
    if (size >= this.recentSize.size) this.recentSize = { size, age: 0 };
  }

  /** The others may be slower to come back, so it does not take itself to be alone just yet. */
  onRejoin(): void {
    this.recentSize = { size: Math.max(2, this.recentSize.size), age: 0 };
  }

  onHeartbeat(): void {
    if (++this.recentSize.age > HEARTBEATS_TO_SHRINK)
      this.recentSize = { size: this.requests.size, age: 0 };
    this.newSinceHeartbeat = 0;
    this.renewSome();
  }

  renewSome(): void {
    const share = this.shareOf(RENEWALS);
    const due: Vote[] = [];
    for (const [id, vote] of this.votes) {
      if (vote.timer || this.decisions.get(id)?.open || !vote.voter.grounds()) continue;
      if (due.push(vote) >= share) break;
    }
    for (const vote of due) void this.send(vote);
  }

  private shareOf({ fleet, instance }: typeof RENEWALS): number {
    return Math.max(instance, Math.floor(fleet / this.recentSize.size));
  }

  private async send(vote: Vote): Promise<void> {
    const { id, partition } = vote.voter;
    const grounds = vote.voter.grounds();
    if (!grounds || this.votes.get(id) !== vote) return;
    this.votes.delete(id);
    this.votes.set(id, vote);
    vote.expiresAt = grounds.expiresAt;

    const { clock, joinedAt, lifetime } = this.requests;
    const { window, lastFailure, retryAfterMs = 0 } = partition.snapshot();
    const decided = await this.requests.send<{ votes: number; names: Names }>({
      op: 'vote',
      ...targetOf(partition),
      vote: {
        name: JSON.stringify(this.settings.instance),
        openedAt: Math.round(clock.fromLocal(grounds.openedAt)),
        failingSince: Math.round(clock.fromLocal(grounds.failingSince)),
        expiresAt: Math.round(clock.fromLocal(grounds.expiresAt)),
        joinedAt,
        lifetime,
      },
      generation: this.decisions.get(id)?.generation ?? 0,
      wait: retryAfterMs,
      quorum: this.settings.quorum,
      size: this.recentSize.size,
    });
    // The deciding vote writes the fleet's opening down. A lone one has its own entry already.
    if (!decided || decided.votes === 1) return;
    const reason = `${decided.votes} instances opened it`;
    const change = { from: 'closed', trigger: 'fleet', reason } as const;
    const details = { window, retryAfterMs, lastFailure, instances: listOf(decided.names) };
    this.host.record(present({ type: 'opened', ...eventBase(partition), ...change, ...details }));
  }
}
