import type { Pushback } from '../breaker/adaptive/probing.js';
import { Breaker } from '../breaker/breaker.js';
import type { Permit, Transition } from '../breaker/state.js';
import { Adaptive } from '../pipeline/limiters/adaptive.js';
import { BREAKER_ALONE, limitersFor } from '../pipeline/compile.js';
import type {
  CallNote,
  Fault,
  Limit,
  LimitChange,
  PipelineCircuit,
} from '../pipeline/contracts.js';
import type { RetryBudget } from '../pipeline/retry-budget.js';
import type { Runtime } from '../pipeline/runtime.js';
import { MINUTE } from '../events/once-a-minute.js';
import type { Outcome } from '../options/options.js';
import type { Settings } from '../options/settings.js';
import type { EventBus } from '../events/event-bus.js';
import { summarize } from '../events/failure-summary.js';
import type { Keyed } from './key-table.js';
import { eventBase, transitionEvent } from '../events/reports.js';
import { countOutcome, noTotals, type Tally, TOTAL_OF } from '../events/tally.js';

/** What the partitions of one named circuit share. */
export interface PartitionOwner {
  readonly name: string;
  readonly place: string;
  readonly settings: Settings;
  readonly budget: RetryBudget;
  readonly tally: Tally;
  readonly bus: EventBus;
  readonly runtime: Runtime;
  readonly crowd: { waiters: number };
  readonly observed: boolean;
  faultOf(key: string | undefined): Fault | undefined;
  touch(partition: Partition): void;
  countRefusal(partition: Partition): void;
  changed(partition: Partition, transition: Transition): void;
  lease(partition: Partition, probe: Permit): Promise<boolean> | boolean;
  probed(partition: Partition, probe: Permit, outcome: Outcome): void;
  measured(outcome: Outcome, durationMs: number): void;
}

/** One state machine with its limiters and counts: a named circuit's own, or that of one key. */
export class Partition implements PipelineCircuit, Keyed {
  older: Keyed['older'] = this;
  newer: Keyed['newer'] = this;
  readonly breaker: Breaker;
  readonly totals = noTotals();
  /** The object that users hold, kept so that `forKey` returns the same one each time. */
  handle?: object;
  reason?: string;
  /** By the wall clock, for reports only. */
  since = Date.now();
  openedAt?: number;
  failure?: { name: string; message: string; at: number };
  /** How long the last failure took, or NaN if it was not timed. */
  failureMs = 0;
  limiters = BREAKER_ALONE;
  waitingRoom?: PipelineCircuit['waitingRoom'];
  private inFlight = 0;
  /** Kept up only while it is not closed. */
  private usedAt = 0;

  constructor(
    private readonly owner: PartitionOwner,
    readonly key: string | undefined,
  ) {
    this.breaker = new Breaker(owner.settings, this);
    this.limiters = limitersFor(this);
  }

  get name(): string {
    return this.owner.name;
  }

  get settings(): Settings {
    return this.owner.settings;
  }

  get budget(): RetryBudget {
    return this.owner.budget;
  }

  get runtime(): Runtime {
    return this.owner.runtime;
  }

  get crowd(): { waiters: number } {
    return this.owner.crowd;
  }

  get fault(): Fault | undefined {
    return this.owner.faultOf(this.key);
  }

  get timed(): boolean {
    return this.settings.slowCallDuration !== false || this.owner.observed;
  }

  get idle(): boolean {
    return this.inFlight === 0 && this.breaker.closed && !this.limiters.some(({ busy }) => busy);
  }

  get stale(): boolean {
    const now = performance.now();
    // As of long ago, since looking at the present would move the state on.
    const phase = this.breaker.phaseAt(-Infinity);
    const waiting = phase.state === 'closed' || (phase.state === 'open' && now < phase.until);
    return !waiting && this.inFlight === 0 && now - this.usedAt >= MINUTE;
  }

  limit(): Limit | undefined {
    return this.adaptive?.limit();
  }

  callStarted(): void {
    this.inFlight++;
  }

  callEnded(): void {
    this.inFlight--;
    if (this.key !== undefined && !this.breaker.closed) this.usedAt = performance.now();
    this.owner.touch(this);
  }

  retryAfterMs(): number | undefined {
    const now = performance.now();
    const phase = this.breaker.phaseAt(now);
    if (phase.state === 'closed' || this.breaker.override) return undefined;
    return phase.state === 'open' ? Math.ceil(phase.until - now) : 0;
  }

  lease(probe: Permit): Promise<boolean> | boolean {
    return this.owner.lease(this, probe);
  }

  release(permit: Permit): void {
    this.decide(permit, 'ignored', false, permit.issuedAt);
  }

  succeeded(generation: number, issuedAt: number): void {
    const { timed } = this;
    if (!timed && this.breaker.countIfClean(generation)) {
      this.totals.successes++;
      this.owner.tally.totals.successes++;
    } else {
      const duration = timed ? this.runtime.stalls.timeAwakeSince(issuedAt) : NaN;
      this.settle({ generation, probe: false, issuedAt }, 'success', duration, undefined);
    }
  }

  settle(permit: Permit, outcome: Outcome, duration: number, failure: unknown): void {
    const { owner } = this;
    // Reading the clock would be a quarter of the cost of a healthy call.
    const now =
      owner.settings.slowCallDuration || this.breaker.needsTime(outcome) ? performance.now() : NaN;
    countOutcome(this.totals, outcome);
    countOutcome(owner.tally.totals, outcome);
    if (outcome === 'failure') {
      const { name, message } = summarize(failure);
      this.failure = { name, message, at: Date.now() };
      this.failureMs = now - permit.issuedAt;
    }
    if (duration >= 0) owner.measured(outcome, duration);
    const { slowCallDuration } = owner.settings;
    const pushback =
      outcome === 'failure'
        ? this.adaptive?.failed(failure, permit.issuedAt, this.inFlight)
        : undefined;
    this.decide(permit, outcome, duration > (slowCallDuration || Infinity), now, pushback);
  }

  note(note: CallNote): void {
    const { tally, bus } = this.owner;
    const total = TOTAL_OF[note.type];
    if (total) {
      this.totals[total]++;
      tally.totals[total]++;
    }
    if (note.type === 'refused') {
      tally.refusals[note.reason] = (tally.refusals[note.reason] ?? 0) + 1;
      if (note.reason === 'open') this.owner.countRefusal(this);
    }
    if (bus.wants(note.type)) bus.emitForCall({ ...note, ...eventBase(this) });
  }

  report(change: LimitChange): void {
    this.owner.bus.emit({ ...change, ...eventBase(this) });
  }

  warn(message: string): void {
    this.owner.bus.warn(`${this.owner.place}: ${message}`);
  }

  safely<T>(what: string, run: () => T): T | undefined {
    return this.owner.bus.safely(`${this.owner.place}: ${what}`, run);
  }

  changed(transition: Transition): void {
    const { from, to } = transition;
    const moved = from.state !== to.state;
    this.remember(transition);
    this.waitingRoom?.wake();
    const { owner } = this;
    if (moved) owner.tally.transitions[to.state]++;
    owner.bus.batch(() => {
      for (const limiter of this.limiters) limiter.changed?.(transition);
      if (moved) owner.bus.emit(transitionEvent(this, transition));
      owner.changed(this, transition);
    });
  }

  configure(): void {
    this.breaker.configure(this.settings);
    const before = this.limiters;
    this.limiters = limitersFor(this);
    for (const limiter of before) limiter.configure?.();
    this.waitingRoom?.wake();
  }

  private get adaptive(): Adaptive | undefined {
    return this.limiters.find((limiter) => limiter instanceof Adaptive);
  }

  /** Keeps when and why the state began. */
  private remember({ from, to, trigger, reason, at }: Transition): void {
    // The wait may have ended long before anyone looked.
    if (from.state !== to.state) this.since = Date.now() - Math.round(performance.now() - at);
    this.openedAt = to.state === 'closed' ? undefined : (this.openedAt ?? this.since);
    const byHand = trigger === 'manual' && to.state === 'open';
    if (to.state === 'closed') this.reason = this.breaker.override ? reason : undefined;
    else if (from.state === 'closed' || byHand || this.breaker.override) this.reason = reason;
    if (from.state === 'closed') this.usedAt = performance.now();
  }

  private decide(
    permit: Permit,
    outcome: Outcome,
    slow: boolean,
    now: number,
    pushback?: Pushback,
  ): void {
    if (permit.probe)
      this.owner.probed(this, permit, outcome === 'success' && slow ? 'failure' : outcome);
    this.breaker.settle(permit, outcome, slow, now, pushback);
  }
}
