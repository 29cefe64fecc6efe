import type { Partition } from '../circuits/partition.js';
import type { StoreHost } from '../circuits/store.js';
import { eventBase, windowCounts } from '../events/reports.js';
import { BRIEF_MS } from '../history/thinning.js';
import type { Decisions } from './decisions.js';
import { idOf, MAX_ENTRIES, targetOf } from './format.js';
import type { RequestLoop } from './request-loop.js';
import type { StoreSettings } from './settings.js';

/**
 * How many votes the whole fleet may send or withdraw in one heartbeat, and how many it may renew.
 * Each rewrites a ballot that grows with the fleet, so more would overload Redis. A new vote beyond
 * an instance's share waits among the renewals, and a withdrawal for the next heartbeat.
 */
const CHANGES_PER_HEARTBEAT = 1000;
const RENEWALS_PER_HEARTBEAT = 60;
/** In any fleet, an instance can vote on a few circuits at once. */
const MIN_CHANGES = 5;
/** Just after an outage of Redis each instance seems to be alone, so a smaller size is believed late. */
const HEARTBEATS_TO_SHRINK = 3;

/** What a vote says, in local times. */
export interface VoteTimes {
  readonly openedAt: number;
  readonly failingSince: number;
  readonly expiresAt: number;
}

export interface Voter {
  readonly id: string;
  readonly partition: Partition;
  /** Nothing, unless its own recent failures justify a vote. */
  voteTimes(): VoteTimes | undefined;
}

interface Vote {
  readonly voter: Voter;
  /** Set while it waits for a brief opening to pass. */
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
  /** Withdrawals that are still to be sent, each with the time when its vote expires anyway. */
  private readonly withdrawals = new Map<string, number>();
  private changesSinceHeartbeat = 0;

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
      if (this.takeChange()) void this.send(vote);
    };
    // The failure that opened it is recorded later in this tick.
    if (!voter.partition.settings.adaptive) return queueMicrotask(sendFirst);
    // An adaptive circuit often opens only briefly, which the fleet need not hear of.
    vote.timer = setTimeout(sendFirst, BRIEF_MS.opened).unref();
  }

  withdraw(id: string): void {
    const vote = this.votes.get(id);
    if (!vote) return;
    this.votes.delete(id);
    clearTimeout(vote.timer);
    if (performance.now() >= vote.expiresAt || this.withdrawals.size >= MAX_ENTRIES) return;
    this.withdrawals.set(id, vote.expiresAt);
    this.sendWithdrawals();
  }

  async voters(partition: Partition): Promise<string[] | undefined> {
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
    this.changesSinceHeartbeat = 0;
    this.sendWithdrawals();
    this.renewSome();
  }

  renewSome(): void {
    // Rounded at random, since in a large fleet an instance's share is less than one.
    const share = Math.floor(RENEWALS_PER_HEARTBEAT / this.recentSize.size + Math.random());
    const due: Vote[] = [];
    for (const [id, vote] of this.votes) {
      if (due.length >= share) break;
      if (!vote.timer && !this.decisions.known.get(id)?.open && vote.voter.voteTimes())
        due.push(vote);
    }
    for (const vote of due) void this.send(vote);
  }

  /** Returns whether this heartbeat's share allows one more. */
  private takeChange(): boolean {
    const share = Math.max(MIN_CHANGES, CHANGES_PER_HEARTBEAT / this.recentSize.size);
    return this.changesSinceHeartbeat++ < share;
  }

  private sendWithdrawals(): void {
    for (const [id, expiresAt] of this.withdrawals) {
      const stillCounts = performance.now() < expiresAt && !this.decisions.known.get(id)?.open;
      if (stillCounts && !(this.requests.joined && this.takeChange())) return;
      this.withdrawals.delete(id);
      if (stillCounts) void this.requests.send({ op: 'withdraw', id });
    }
  }

  private async send(vote: Vote): Promise<void> {
    const { id, partition } = vote.voter;
    const times = vote.voter.voteTimes();
    if (!times || this.votes.get(id) !== vote) return;
    this.votes.delete(id);
    this.votes.set(id, vote);
    vote.expiresAt = times.expiresAt;
    this.withdrawals.delete(id);

    const { clock, joinedAt, lifetime } = this.requests;
    const [window, retryAfterMs = 0] = [windowCounts(partition), partition.retryAfterMs()];
    const decided = await this.requests.send<{ votes: number; names: Names }>({
      op: 'vote',
      ...targetOf(partition),
      vote: {
        name: JSON.stringify(this.settings.instance),
        openedAt: Math.round(clock.fromLocal(times.openedAt)),
        failingSince: Math.round(clock.fromLocal(times.failingSince)),
        expiresAt: Math.round(clock.fromLocal(times.expiresAt)),
        joinedAt,
        lifetime,
      },
      generation: this.decisions.known.get(id)?.generation ?? 0,
      wait: retryAfterMs,
      quorum: this.settings.quorum,
      size: this.recentSize.size,
    });
    // The deciding vote writes the fleet's opening down. A lone one has its own entry already.
    if (!decided || decided.votes === 1) return;
    const reason = `${decided.votes} instances opened it`;
    const change = { from: 'closed', trigger: 'fleet', reason } as const;
    const details = { window, retryAfterMs, instances: listOf(decided.names) };
    const { recorder } = this.host.circuits.get(partition.name)!;
    recorder.decided({ type: 'opened', ...eventBase(partition), ...change, ...details });
  }
}
