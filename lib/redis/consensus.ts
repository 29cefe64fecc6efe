import type { Transition } from '../breaker/state.js';
import type { SharedPartition, StoreHost } from '../circuits/store.js';
import type { Exchange } from './exchange.js';
import { idOf } from './format.js';
import type { Known, Verdicts } from './verdicts.js';
import type { Votes } from './votes.js';

/** The reason that every release gives when an instance takes itself for the whole fleet. */
const LONE_VOTE = '1 instance opened it';

/** Turns local changes into votes, and the fleet's verdicts into local state. */
export class Consensus {
  /** For each partition that the fleet opened, its successes until then. */
  private readonly followers = new Map<string, number>();
  private readonly startedAt = performance.now();

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly verdicts: Verdicts,
    private readonly votes: Votes,
    private readonly quorum: number | undefined,
  ) {}

  changed(partition: SharedPartition, { from, to, trigger }: Transition): void {
    if (to.state === 'closed' || !partition.takesPart()) {
      const followed = this.verdicts.followedBy(partition);
      if (followed && trigger === 'probe') this.overrule(followed);
      if (trigger === 'fleet') this.votes.withdraw(partition);
      else this.forget(partition);
    } else if (from.state === 'closed' && trigger !== 'manual' && trigger !== 'fleet') {
      // With no success since the last outage, it is sick, and that is no news to the fleet.
      const before = this.followers.get(idOf(partition));
      const sick = before !== undefined && before === partition.snapshot().totals.successes;
      if (sick) this.votes.addSpent(partition);
      else this.votes.add(partition);
    }
  }

  forget(partition: SharedPartition): void {
    this.votes.withdraw(partition);
    this.followers.delete(idOf(partition));
  }

  follow(partition: SharedPartition, verdict: Known): void {
    const { open, deadline, reason, trip } = verdict;
    const { clock, session } = this.exchange;
    const wait = Math.max(0, deadline - clock.now());
    const taken = trip?.session === session && partition.incident();
    if (trip && wait > 0 && !taken) {
      const manual = { ...trip, at: clock.toWall(trip.at), wait };
      this.host.circuits.get(partition.name)!.obey(partition.key, manual);
    } else if (!partition.takesPart()) {
      return;
    } else if (open) {
      if (!partition.incident()) this.open(partition, verdict, wait);
    } else if (this.votes.spend(partition)) {
      partition.follow('half-open', reason);
    } else if (partition.incident()) {
      partition.follow('closed', reason);
    }
  }

  learn(verdict: Known): void {
    const partition = this.host.circuits.get(verdict.name)?.view(verdict.key);
    if (partition && (!verdict.open || this.verdicts.holds(verdict)))
      this.follow(partition, verdict);
  }

  /** Opens what is closed here and open in the fleet. */
  realign(): void {
    for (const verdict of this.verdicts.values()) {
      const partition = this.host.circuits.get(verdict.name)?.view(verdict.key);
      if (verdict.open && partition && !partition.incident()) this.learn(verdict);
    }
  }

  restate(): void {
    for (const verdict of this.verdicts.values()) {
      if (verdict.overruled) this.overrule(verdict);
    }
    this.realign();
  }

  private open(partition: SharedPartition, verdict: Known, wait: number): void {
    const { joined, clock } = this.exchange;
    if (!joined) return;
    const { reason, since, trip } = verdict;
    // We were running, so the voter was not alone, whatever Redis had forgotten.
    const mistaken = reason === LONE_VOTE && since > clock.fromLocal(this.startedAt);
    if (mistaken && this.quorum !== 1) return this.overrule(verdict);
    if (!trip) this.followers.set(idOf(partition), partition.snapshot().totals.successes);
    partition.follow('open', trip?.reason || reason, Math.min(wait, partition.ownWait()));
  }

  private overrule(verdict: Known): void {
    verdict.overruled = true;
    void this.exchange.ask({ op: 'close', id: idOf(verdict), since: verdict.since });
  }
}
