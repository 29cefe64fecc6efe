import { Breaker } from '../breaker/breaker.js';
import { type BreakerPermit, type Incident, isOrder, type Transition } from '../breaker/state.js';
import type {
  CallNote,
  CircuitContext,
  Fault,
  KeyQueue,
  Limit,
  LimitChange,
  Timed,
} from '../pipeline/contracts.js';
import type { RetryBudget } from '../pipeline/retry-budget.js';
import type { Runtime } from '../pipeline/runtime.js';
import { readClock } from '../pipeline/timers.js';
import { MINUTE } from '../events/per-minute.js';
import { type CoreSettings, PACES_WAITERS } from '../options/core.js';
import type { Outcome } from '../options/options.js';
import type { PolicyState } from '../policies/policy.js';
import type { Settings } from '../settings/definitions.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import { NO_RESOURCES, resourcesFor, rulesOf } from './resources.js';
import type { EventBus } from '../events/event-bus.js';
import { failureKindOf } from '../classify/classify.js';
import { summarize } from '../events/failure-summary.js';
import type { Faults } from './faults.js';
import type { Keyed } from './key-table.js';
import { eventBase, type Failure, toWallTime, transitionEvent } from '../events/reports.js';
import { countOutcome, noTotals, type Tally, TOTAL_OF } from '../events/tally.js';

export type DurationObserver = (circuit: string, outcome: Outcome, durationMs: number) => void;

/** What a circuit, or one of its keys, tells the store. Nothing here waits or throws. */
export interface PartitionObserver {
  changed(transition: Transition): void;
  /** A probe has been let through. */
  probing(): void;
  /** The breaker has counted an attempt. A slow one has `failed` too. */
  settled(failed: boolean, sentAt: number, failure: unknown): void;
  evicted(): void;
  /** When the fleet's present outage began, by this instance's wall clock. */
  openedAt(): number | undefined;
}

/** What the partitions of one named circuit share. */
export interface PartitionOwner {
  readonly name: string;
  readonly place: string;
  readonly settings: Settings;
  readonly budget: RetryBudget;
  readonly tally: Tally;
  readonly bus: EventBus;
  readonly runtime: Runtime;
  readonly root: Partition;
  readonly faults: Faults;
  readonly app: { readonly durationObservers: readonly DurationObserver[] };
  callEnded(partition: Partition): void;
  countRefusal(partition: Partition): void;
  changed(partition: Partition, transition: Transition): void;
}

/** What is known of the latest time that it was not closed, or was forced. */
interface Episode {
  reason?: string;
  openedAt?: number;
  /** An action or the fleet has opened it, and no probe has failed since. */
  openedByOrder: boolean;
  /** Kept up only while it is not closed. */
  usedAt: number;
}

/** One state machine with its resources and counts: a named circuit's own, or that of one key. */
export class Partition implements CircuitContext, Keyed {
  list: Keyed['list'] = undefined;
  prev: Keyed['prev'] = undefined;
  next: Keyed['next'] = undefined;
  declare value: undefined;
  readonly breaker: Breaker;
  readonly totals = noTotals();
  /** The object that users hold, kept so that `forKey` returns the same one each time. */
  handle?: object = undefined;
  /** By the wall clock, for reports only. */
  since = Date.now();
  /** Present where the app has a store. */
  observer?: PartitionObserver = undefined;
  resources = NO_RESOURCES;
  queue: KeyQueue | undefined = undefined;
  inFlight = 0;
  running = 0;
  /** What stages keep for this key, each made at its first use. */
  private stageStates?: PolicyState[] = undefined;
  /** These two are made at the first trouble, so that a healthy key stays small. */
  episode?: Episode = undefined;
  failure?: Failure = undefined;

  constructor(
    private readonly owner: PartitionOwner,
    readonly key: string | undefined,
  ) {
    this.resources = resourcesFor(this);
    this.breaker = new Breaker(owner.settings, this, rulesOf(this.resources));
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

  get root(): Partition {
    return this.owner.root;
  }

  get fault(): Fault | undefined {
    return this.owner.faults.of(this.key);
  }

  /** The present outage, or nothing while closed. */
  get incident(): Incident | undefined {
    return this.breaker.phaseAt(performance.now()).incident;
  }

  /**
   * Whether an operator or the fleet opened it, its wait is over, and no call has failed since. Then
   * there is no sign of an outage: it has just had too few calls to close.
   */
  get awaitsCall(): boolean {
    return this.episode?.openedByOrder === true && this.isDueForProbe;
  }

  /** What its policies keep. */
  get states(): readonly PolicyState[] {
    return this.stageStates ? [...this.resources, ...this.stageStates] : this.resources;
  }

  get paced(): boolean {
    return this.resources.some(({ paces }) => paces);
  }

  get busy(): boolean {
    return this.states.some(({ busy }) => busy);
  }

  /** Closed, or due for a probe but not called for a minute. */
  get idle(): boolean {
    const { closed } = this.breaker;
    return closed || (this.isDueForProbe && performance.now() - this.episode!.usedAt >= MINUTE);
  }

  private get isDueForProbe(): boolean {
    const { phase } = this.breaker;
    return phase.state === 'open' ? performance.now() >= phase.until : phase.state === 'half-open';
  }

  limit(): Limit | undefined {
    return this.resources.find(({ paces }) => paces)?.snapshot?.().limit;
  }

  /** The fields that its policies add to its snapshot. */
  policySnapshot(): Partial<CircuitSnapshot> {
    const fields: Partial<CircuitSnapshot> = {};
    for (const state of this.states) Object.assign(fields, state.snapshot?.());
    const waiting = this.queue?.waiting();
    return waiting ? { ...fields, waiting } : fields;
  }

  stateOf<State extends object>(Kind: new (circuit: Partition) => State): State {
    for (const state of this.stageStates ?? []) if (state instanceof Kind) return state;
    const state = new Kind(this);
    this.stageStates = [...(this.stageStates ?? []), state];
    return state;
  }

  saturated(): boolean {
    return this.settings.enforce && this.resources.some((resource) => resource.saturated?.());
  }

  expectWaiters(): void {
    const settings: CoreSettings = this.settings;
    if (settings[PACES_WAITERS] && !this.paced) this.resources = resourcesFor(this, true);
  }

  callEnded(): void {
    this.inFlight--;
    if (this.key !== undefined && !this.breaker.closed) this.episode!.usedAt = performance.now();
    this.owner.callEnded(this);
  }

  retryAfterMs(): number | undefined {
    const now = readClock();
    const phase = this.breaker.phaseAt(now);
    if (phase.state === 'closed' || this.breaker.override) return undefined;
    return phase.state === 'open' ? Math.ceil(phase.until - now) : 0;
  }

  record(permit: BreakerPermit, outcome: Outcome, error: unknown, attempt: Timed): void {
    const { owner } = this;
    countOutcome(this.totals, outcome);
    countOutcome(owner.tally.totals, outcome);
    if (outcome === 'failure') {
      const isUnknown = !this.fault && failureKindOf(error) === 'unknown';
      this.failure = { ...summarize(error), at: Date.now(), isUnknown };
    }
    const { slowCallDuration } = owner.settings;
    const slow = slowCallDuration !== false && attempt.durationMs() > slowCallDuration;
    for (const observe of owner.app.durationObservers) {
      observe(owner.name, outcome, attempt.durationMs());
    }
    this.breaker.record(permit, outcome, slow, error, readClock);
    if (outcome !== 'ignored') {
      this.observer?.settled(outcome === 'failure' || slow, permit.issuedAt, error);
    }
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
    if (!bus.wants(note.type)) return;
    const event = { ...note, ...eventBase(this) };
    // Listeners log whole events, and a client's error may hold credentials or cycles.
    if ('error' in event) Object.defineProperty(event, 'error', { enumerable: false });
    bus.emitForCall(event);
  }

  report(change: LimitChange): void {
    this.owner.bus.emit({ ...change, ...eventBase(this) });
  }

  warn(message: string, error?: unknown): void {
    this.owner.bus.warn(`${this.owner.place}: ${message}`, error);
  }

  safely<T>(what: string, run: () => T): T | undefined {
    return this.owner.bus.safely(`${this.owner.place}: ${what}`, run);
  }

  changed(transition: Transition): void {
    const { from, to } = transition;
    const moved = from.state !== to.state;
    this.remember(transition);
    this.queue?.wake();
    const { owner } = this;
    if (moved) owner.tally.transitions[to.state]++;
    owner.bus.batch(() => {
      for (const state of this.states) state.changed?.(transition);
      if (moved) owner.bus.emit(transitionEvent(this, transition));
      owner.changed(this, transition);
    });
  }

  configure(): void {
    const before = this.states;
    this.resources = resourcesFor(this);
    this.breaker.configure(this.settings, rulesOf(this.resources));
    for (const state of before) state.configure?.();
    this.queue?.handOn();
    this.queue?.wake();
  }

  /** Keeps when and why the state began. */
  private remember({ from, to, trigger, reason, at, byOperator }: Transition): void {
    // The wait may have ended long before anyone looked.
    if (from.state !== to.state) this.since = toWallTime(at);
    const episode = (this.episode ??= { openedByOrder: false, usedAt: 0 });
    episode.openedAt = to.state === 'closed' ? undefined : (episode.openedAt ?? this.since);
    if (to.state === 'open') {
      episode.openedByOrder =
        isOrder(trigger) && (from.state === 'closed' || episode.openedByOrder);
    }
    const byHand = byOperator && to.state === 'open';
    if (to.state === 'closed') episode.reason = this.breaker.override ? reason : undefined;
    else if (from.state === 'closed' || byHand || this.breaker.override) episode.reason = reason;
    if (from.state === 'closed') episode.usedAt = performance.now();
  }
}
