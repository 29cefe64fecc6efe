// One circuit or key of this instance, as a member of the fleet. It votes when it opens by its own
// rules, and follows the fleet's decisions, but never against the evidence of its own calls.
import { isOrder, type Transition } from '../breaker/state.js';
import type { Partition, PartitionObserver } from '../circuits/partition.js';
import type { StoreHost } from '../circuits/store.js';
import type { Decision, Decisions } from './decisions.js';
import { Evidence } from './evidence.js';
import { idOf, RECENT_MS } from './format.js';
import { byFleet, Prober, takesPart } from './prober.js';
import type { RequestLoop } from './request-loop.js';
import type { VoteTimes, Voter, Votes } from './votes.js';

/** The reason that the script gives when an instance takes itself for the whole fleet. */
const LONE_VOTE = '1 instance opened it';
/** After a success, one failure may be chance. */
const FAILURES_TO_OUTWEIGH_SUCCESS = 2;
/**
 * An instance that succeeded this shortly before the others' failures is between two calls, and
 * will soon know for itself. If it were longer, fewer instances would be spared a failed call.
 */
const BETWEEN_CALLS_MS = 1000;

/** What the participants of one app share. */
export interface Fleet {
  readonly host: StoreHost;
  readonly requests: RequestLoop;
  readonly decisions: Decisions;
  readonly votes: Votes;
  readonly participants: Map<string, Participant>;
  readonly quorum: number | undefined;
  /** When this app started, on the local clock. */
  readonly startedAt: number;
}

export class Participant implements PartitionObserver, Voter {
  readonly id: string;
  private readonly evidence = new Evidence();
  /** Why it is not closed, unless that is a manual action. */
  private openedBy?: 'own rules' | 'votes';
  /** The length of the last wait that it chose itself. */
  private ownWait = 0;
  /** When the fleet last closed it. If it reopens with no success since, the fault is its own. */
  private closedByFleetAt = -Infinity;
  /** Successes in a row, of calls that were sent during the fleet's outage. */
  private successes = 0;
  private prober?: Prober;

  constructor(
    readonly partition: Partition,
    private readonly fleet: Fleet,
  ) {
    this.id = idOf(partition);
  }

  /** The fleet's outage, if there is one and this circuit takes part. */
  get outage(): Decision | undefined {
    const outage = this.fleet.decisions.outage(this.id);
    return outage && takesPart(this.partition) ? outage : undefined;
  }

  changed(transition: Transition): void {
    const { from, to, trigger, at } = transition;
    const { votes } = this.fleet;
    this.prober?.changed(transition);
    if (to.state === 'closed' || !takesPart(this.partition)) {
      const { outage } = this;
      if (outage && !isOrder(trigger)) this.end(outage);
      votes.withdraw(this.id);
      this.openedBy = this.prober = undefined;
      this.evidence.silent = false;
    } else if (to.state === 'open' && !isOrder(trigger)) {
      if (trigger === 'unanswered') this.evidence.recordSilence();
      this.ownWait = to.until - at;
      if (from.state !== 'closed') return;
      this.openedBy = 'own rules';
      if (this.evidence.succeededAt >= this.closedByFleetAt) votes.add(this);
    }
  }

  probing(): void {
    // A probe that hangs never fails, so the silence so far has to speak for it.
    if (this.evidence.silent) this.evidence.recordSilence();
    if (this.outage) this.prober?.probing();
  }

  settled(failed: boolean, sentAt: number, failure: unknown): void {
    if (failed) this.evidence.recordFailure(sentAt, failure);
    else this.evidence.recordSuccess(sentAt);
    const { outage } = this;
    if (!outage) return;
    if (failed) {
      this.successes = 0;
      this.review();
    } else if (sentAt >= outage.local.since) {
      this.succeededDuring(outage);
    }
  }

  evicted(): void {
    this.fleet.votes.withdraw(this.id);
    this.fleet.participants.delete(this.id);
  }

  openedAt(): number | undefined {
    const { outage } = this;
    const { clock } = this.fleet.requests;
    return outage && (outage.shownStart ??= clock.toWall(outage.openedAt ?? outage.since));
  }

  voteTimes(): VoteTimes | undefined {
    const { failedAt, failingSince, throttled } = this.evidence;
    const expiresAt = failedAt + this.ownWait + RECENT_MS;
    if (throttled || performance.now() >= expiresAt) return undefined;
    const incident = this.partition.incident;
    if (!incident || !takesPart(this.partition)) return undefined;
    const { openedAt, startedAt } = incident;
    return { openedAt, failingSince: Math.min(failingSince, startedAt), expiresAt };
  }

  onDecision(decision: Decision): void {
    this.successes = 0;
    if (decision.open) this.applyOutage();
    else if (takesPart(this.partition)) this.applyClosing(decision);
  }

  /** Obeys a trip, or else decides whether to follow the fleet's vote. */
  applyOutage(): void {
    const { host, requests, decisions } = this.fleet;
    const { name, key } = this.partition;
    const outage = decisions.outage(this.id);
    if (!outage) return;
    const { trip } = outage;
    const wait = outage.local.deadline - performance.now();
    const alreadyTaken = trip?.session === requests.session && this.partition.incident;
    if (trip && wait > 0 && !alreadyTaken) {
      host.circuits.get(name)!.obey(key, { ...trip, at: requests.clock.toWall(trip.at), wait });
    }
    this.review();
  }

  onProbeAnnounced(session: string): void {
    if (!this.prober) this.review();
    this.prober?.heardProbe(session);
  }

  onSuccessAnnounced(): void {
    this.prober?.heardSuccess();
  }

  /** Closes if only others' votes opened it, and no instance has failed lately. */
  closeIfUnconfirmed(): void {
    if (this.openedBy !== 'votes' || !this.partition.incident?.unconfirmed) return;
    if (performance.now() < (this.outage?.local.confirmedUntil ?? 0)) return;
    this.partition.breaker.close(byFleet('no instance has failed lately'), performance.now());
  }

  private review(): void {
    const { outage } = this;
    if (!outage || !this.fleet.requests.joined) return;
    if (!this.partition.incident) this.followIfConvinced(outage);
    this.proberFor(outage)?.review();
  }

  /** Opens with the fleet if its own failures confirm the outage, or if it has made no calls. */
  private followIfConvinced(outage: Decision): void {
    const { partition, fleet, evidence } = this;
    const { since, deadline, failingSince } = outage.local;
    // We were running, so the voter was not alone, whatever Redis had forgotten.
    const mistaken = outage.reason === LONE_VOTE && since > fleet.startedAt && fleet.quorum !== 1;
    if (mistaken) return this.end(outage);

    const failing = evidence.failuresInARow > 0 && evidence.failedAt >= failingSince;
    if (!(failing ? this.failuresConfirm(outage) : this.hasNoEvidenceOn(outage))) return;
    const now = performance.now();
    const wait = Math.min(Math.max(0, deadline - now), partition.breaker.usualWait());
    this.openedBy = 'votes';
    partition.breaker.open(byFleet(outage.trip?.reason || outage.reason), now, wait, !failing);
  }

  private failuresConfirm({ local }: Decision): boolean {
    const { succeededAt, failuresInARow, throttled } = this.evidence;
    const needed = succeededAt >= local.failingSince ? FAILURES_TO_OUTWEIGH_SUCCESS : 1;
    return failuresInARow >= needed && !throttled && performance.now() < local.confirmedUntil;
  }

  /** With no recent call, it takes the others' word, but only while that is new. */
  private hasNoEvidenceOn({ local }: Decision): boolean {
    const succeeded = this.evidence.succeededAt >= local.failingSince - BETWEEN_CALLS_MS;
    const called = succeeded || this.partition.inFlight > 0;
    return !called && performance.now() < local.deadline + RECENT_MS;
  }

  private succeededDuring(outage: Decision): void {
    if (this.partition.incident) return this.proberFor(outage)?.succeeded();
    // The dependency is up, so the others' failures are their own, and they should probe alone.
    if (++this.successes >= this.partition.settings.successThreshold) this.end(outage);
  }

  private applyClosing({ local, reason }: Decision): void {
    const { incident, breaker } = this.partition;
    // A scan may find the closing of an outage that ended before this one began.
    if (!incident || incident.openedAt > local.since) return;
    if (this.openedBy === 'own rules') {
      // Its vote is used up, so that instances with a fault of their own cannot keep reopening the rest.
      this.fleet.votes.withdraw(this.id);
      this.prober = undefined;
      if (!this.evidence.throttled) breaker.halfOpen(byFleet(reason), performance.now());
    } else {
      if (this.openedBy === 'votes') this.closedByFleetAt = performance.now();
      breaker.close(byFleet(reason), performance.now());
    }
  }

  private end(outage: Decision): void {
    outage.ended = true;
    void this.fleet.requests.send({ op: 'close', id: outage.id, since: outage.since });
  }

  private proberFor(outage: Decision | undefined): Prober | undefined {
    if (!outage || !this.partition.incident) return undefined;
    if (this.prober?.outage !== outage) {
      this.prober = new Prober(outage, this.partition, this.evidence, this.fleet);
    }
    return this.prober;
  }
}
