import type { RedisClock } from './clock.js';
import {
  type Address,
  decisionSchema,
  type Entries,
  RECENT_MS,
  type StoredDecision,
} from './format.js';
import type { Reader } from './reader.js';

/** A stored decision, with what this instance knows about it. */
export interface Decision extends StoredDecision, Address {
  readonly id: string;
  /** Times on the local clock, which stay right whatever happens to Redis's. */
  readonly local: {
    readonly receivedAt: number;
    readonly since: number;
    readonly deadline: number;
    readonly failingSince: number;
    /** Until then, some instance's recent failure confirms it. Each announced probe moves it on. */
    confirmedUntil: number;
  };
  /** This instance has seen the outage end, and wants the fleet to close. */
  ended?: boolean;
  /** The start of the outage on the wall clock, kept so that it reads the same each time. */
  shownStart?: number;
}

/** This instance's copy of the fleet's decisions, also on circuits that it does not have yet. */
export class Decisions {
  readonly known = new Map<string, Decision>();
  /** Those that the present scan has not come across. */
  private unseen = new Set<string>();

  constructor(
    private readonly reader: Reader,
    private readonly clock: RedisClock,
    private readonly lastActionAt: (address: Address) => number,
  ) {}

  /** The decision on a circuit or key, if it says open and nothing later has said otherwise. */
  outage(id: string): Decision | undefined {
    const decision = this.known.get(id);
    if (!decision?.open || decision.ended) return undefined;
    const decidedAt = decision.trip?.at ?? decision.since;
    return decidedAt > this.lastActionAt(decision) ? decision : undefined;
  }

  drop(decision: Decision): void {
    if (this.known.get(decision.id) === decision) this.known.delete(decision.id);
  }

  onScanStart(): void {
    this.unseen = new Set(this.known.keys());
  }

  /** Forgets what Redis no longer has, but for trips that are still running, which it returns. */
  onScanEnd(): Decision[] {
    for (const id of this.unseen) if (!this.isRunningTrip(id)) this.known.delete(id);
    const lostTrips = [...this.unseen].flatMap((id) => this.known.get(id) ?? []);
    this.unseen.clear();
    return lostTrips;
  }

  /** Returns the decisions that are new. */
  learn({ circuits }: Entries, version: number, askedAt = -Infinity): Decision[] {
    const stored = this.reader.entries(decisionSchema, circuits);
    const fresh: Decision[] = [];
    for (const id of Object.keys(circuits)) {
      const [before, after] = [this.known.get(id), stored.get(id)];
      const overtaken = before && before.generation > version && before.local.receivedAt > askedAt;
      // A backup, or a replica that lagged, holds an older decision than ours.
      const rolledBack = before && after && after.generation < before.generation;
      if (rolledBack && !overtaken && this.isRunningTrip(id)) continue;
      this.unseen.delete(id);
      if (overtaken || before?.generation === after?.generation) continue;
      if (!after) {
        this.known.delete(id);
      } else if (before?.trip && before.trip.at === after.trip?.at) {
        // A trip that is put back gets a new generation.
        before.generation = after.generation;
      } else {
        const decision = this.withLocalTimes(id, after);
        this.known.set(id, decision);
        if (rolledBack) decision.ended = after.open && (!before.open || before.ended);
        else fresh.push(decision);
      }
    }
    return fresh;
  }

  private isRunningTrip(id: string): boolean {
    const outage = this.outage(id);
    return outage?.trip !== undefined && performance.now() < outage.local.deadline;
  }

  private withLocalTimes(id: string, stored: StoredDecision & Address): Decision {
    const { clock } = this;
    // A trip has no failures, and releases before 0.3 did not store when they began.
    const failingSince = stored.failingSince ?? (stored.openedAt ?? stored.since) - RECENT_MS;
    const local = {
      receivedAt: performance.now(),
      since: clock.toLocal(stored.since),
      deadline: clock.toLocal(stored.deadline),
      failingSince: clock.toLocal(failingSince),
      confirmedUntil: clock.toLocal(stored.deadline) + RECENT_MS,
    };
    return { ...stored, id, local };
  }
}
