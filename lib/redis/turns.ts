import type { BreakerPermit, Transition } from '../breaker/state.js';
import type { SharedPartition, StoreHost } from '../circuits/store.js';
import { eventBase } from '../events/reports.js';
import type { Outcome } from '../options/options.js';
import { within } from './connection.js';
import type { Exchange } from './exchange.js';
import { idOf } from './format.js';
import type { Health } from './health.js';
import { MIN_GAP, paceOf } from './pace.js';
import type { Known, Verdicts } from './verdicts.js';

const VERDICT_GONE = -1;

/** An instance's right to probe. It lasts until the circuit leaves half-open. */
interface Turn {
  /** Tells the outage that it belongs to. */
  readonly since: number;
  granted: Promise<boolean> | boolean;
  succeeded?: boolean;
}

/** This instance's place in line, for one circuit or key. */
interface Place {
  turn?: Turn;
  lastTurnAt: number;
  /** It is open only because it was another's turn. */
  yielded: boolean;
  /** A person has asked for a probe. */
  urgent: boolean;
}

/** Takes turns with the fleet to probe, and reports how the probes went. */
export class Turns {
  private readonly places = new Map<string, Place>();
  private readonly probes = new WeakMap<BreakerPermit, Turn>();

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly verdicts: Verdicts,
    private readonly health: Health,
    private readonly leaseWait: number,
  ) {}

  request(partition: SharedPartition, probe: BreakerPermit): Promise<boolean> | boolean {
    const verdict = this.verdicts.followedBy(partition);
    if (!verdict) return true;
    const place = this.placeOf(partition);
    // An adaptive circuit's probes overlap without limit, so each asks, until one has succeeded.
    if (!place.turn || (partition.probesOverlap() && !place.turn.succeeded)) {
      const turn: Turn = (place.turn = { since: verdict.since, granted: true });
      if (!place.urgent && this.health.status === 'up') {
        turn.granted = this.ask(partition, verdict, place).then((ok) => (turn.granted = ok));
      }
    }
    this.probes.set(probe, place.turn);
    return place.turn.granted;
  }

  probed(partition: SharedPartition, probe: BreakerPermit, outcome: Outcome): void {
    const turn = this.probes.get(probe);
    const verdict = this.verdicts.followedBy(partition);
    if (!turn || turn.since !== verdict?.since || !partition.incident()) return;
    const place = this.placeOf(partition);
    const id = idOf(partition);
    if (outcome === 'success') {
      turn.succeeded = true;
      void this.reportSuccess(partition, verdict);
    } else if (outcome === 'failure') {
      place.lastTurnAt = performance.now();
      const sentAt = Math.round(this.exchange.clock.fromLocal(probe.issuedAt));
      this.exchange.tell({ op: 'failed', id, since: turn.since, sentAt });
    } else if (turn === place.turn && !turn.succeeded) {
      place.turn = undefined;
      void this.exchange.ask({ op: 'handBack', id });
    }
  }

  changed(partition: SharedPartition, { to, trigger }: Transition): void {
    if (to.state === 'closed') return this.forget(partition);
    if (!this.verdicts.followedBy(partition) && !this.places.has(idOf(partition))) return;
    const urgent = to.state === 'half-open' && trigger === 'manual';
    Object.assign(this.placeOf(partition), { turn: undefined, yielded: false, urgent });
  }

  /** A wait of its own is kept, so that no instance probes more often than it would alone. */
  anotherSucceeded(partition: SharedPartition): void {
    if (!this.places.get(idOf(partition))?.yielded) return;
    partition.follow('half-open', "another instance's probe succeeded");
  }

  forget(partition: SharedPartition): void {
    this.places.delete(idOf(partition));
  }

  private placeOf(partition: SharedPartition): Place {
    const id = idOf(partition);
    const place = this.places.get(id) ?? {
      lastTurnAt: performance.now(),
      yielded: false,
      urgent: false,
    };
    this.places.set(id, place);
    return place;
  }

  private async ask(partition: SharedPartition, verdict: Known, place: Place): Promise<boolean> {
    const { wait, cycle, gap, patience } = paceOf(partition, partition.incident()!);
    // Once every other instance could have had a turn, it jumps the line.
    const owed = performance.now() - place.lastTurnAt >= (this.exchange.size - 1) * cycle;
    const terms = { gap, waits: owed ? MIN_GAP : gap, patience };
    const answer = this.exchange.ask({ op: 'turn', id: idOf(partition), ...terms });
    const due = await within(this.leaseWait, answer).catch((error: unknown) => {
      // After a stall of our own, the question may only just have been sent.
      if (performance.now() - this.exchange.sentAt > this.leaseWait / 2) this.health.tooSlow(error);
    });
    if (due === VERDICT_GONE) this.verdicts.drop(verdict);
    if (!due || !this.verdicts.followedBy(partition)) return true;
    if (partition.snapshot().state === 'half-open') {
      // A quiet instance's gap is long, and shrinks if it gets busy: so it asks again meanwhile.
      partition.follow('open', "it is another instance's turn to probe", Math.min(due, wait));
      place.yielded = partition.takesPart();
    }
    return false;
  }

  private async reportSuccess(partition: SharedPartition, verdict: Known): Promise<void> {
    const { refused } = partition.incident()!;
    const { successThreshold: threshold } = partition.settings();
    const report = { op: 'succeeded', id: idOf(partition), since: verdict.since, threshold };
    const closing = await this.exchange.ask<{ failedProbes: number }>(report);
    // One that closed by its own probes has its entry already.
    if (!closing || verdict.overruled) return;
    this.host.record({
      type: 'closed',
      ...eventBase(partition),
      from: 'half-open',
      trigger: 'fleet',
      reason: "the fleet's probes succeeded",
      durationMs: Math.round(this.exchange.clock.now() - (verdict.openedAt ?? verdict.since)),
      refused,
      failedProbes: closing.failedProbes,
    });
  }
}
