// Turns this instance's events into periods. Every opening and limit gets one, with two exceptions,
// which `Summaries` counts: a flood of keys, and brief changes that come too often.
import type { EventBus } from '../event-bus.js';
import type { CircuitEventOf } from '../events.js';
import { PerMinute } from '../per-minute.js';
import type { FindCircuit } from './live-circuit.js';
import {
  type Address,
  type Closing,
  covers,
  kindOf,
  type Opening,
  type Period,
  periodKey,
  type PeriodKind,
  topicOf,
  toWallTime,
} from './period.js';
import { Summaries } from './summaries.js';

/** For each circuit. With more, one dependency's outage would push all else out of the history. */
export const LISTED_PER_MINUTE = 20;

/** A shorter opening, or a shorter limit, is part of an adaptive circuit's everyday work. */
export const BRIEF_MS = { opened: 1000, limited: 10_000 };

/** A limit on a circuit that nobody calls is seen to end at most this late. */
const LIMIT_CHECK_MS = 10_000;

export interface RecorderHost {
  readonly find: FindCircuit;
  /** Strictly increasing, so that what happens in one instant keeps its order. */
  now(): number;
  /** Whether the history is shared with other instances. */
  isShared(): boolean;
  /** A period has begun, changed or ended. */
  changed(period: Period): void;
}

export class Recorder {
  /** The periods that have not ended. */
  readonly ongoing = new Set<Period>();
  /** The same without the summaries, by `periodKey`. */
  private readonly byKey = new Map<string, Period>();
  /** Those that are listed only if they outlast `BRIEF_MS`. */
  private readonly provisional = new Set<Period>();
  private readonly faultEnds = new Map<Period, number>();
  /** By topic, the brief periods that were left out since the last that was listed. */
  private readonly unlisted = new Map<string, number>();
  private readonly keyOpenings = new PerMinute();
  private readonly openings = new PerMinute();
  private readonly summaries: Summaries;
  private readonly startedAt = Date.now();
  private count = 0;
  private limitTimer?: NodeJS.Timeout;

  constructor(
    bus: EventBus,
    private readonly host: RecorderHost,
  ) {
    this.summaries = new Summaries({
      now: () => host.now(),
      begin: (circuit, kind) => this.create({ circuit }, kind),
      update: (summary) => host.changed(summary),
      end: (summary, at) => this.end(summary, { end: at }),
    });
    bus.on('opened', (event) => this.opened(event));
    bus.on('limited', (event) => this.begin(event));
    bus.on('closed', (event) => this.recovered(event));
    bus.on('unlimited', (event) => this.recovered(event));
    bus.on('action', (event) => this.acted(event));
  }

  /** Records what time alone has changed, with no event: a fault has expired, or a wait has ended. */
  review(): void {
    this.reviewFaults();
    for (const period of this.byKey.values()) {
      const live = this.host.find(period);
      if (period.kind === 'limit') live.expireLimit();
      if (period.end !== undefined) continue;
      if (this.provisional.has(period) && !isBrief(period)) this.list(period);
      if (period.kind !== 'open' || live.awaitsCall === Boolean(period.awaitsCall)) continue;
      period.awaitsCall = live.awaitsCall;
      if (!this.provisional.has(period)) this.host.changed(period);
    }
    this.summaries.review();
  }

  /** The event with which the present limit came on, unless it is in a flood. */
  limitOf(address: Address): Opening | undefined {
    return this.byKey.get(periodKey(address, 'limit'))?.opening;
  }

  /** A key has been dropped to make room, and its state with it. */
  evicted(address: Address): void {
    if (this.ongoing.size === 0) return;
    for (const kind of ['open', 'limit'] as const) {
      const period = this.byKey.get(periodKey(address, kind));
      if (period) this.end(period, { endedBy: 'eviction' });
      else this.summaries.removeKey(address, kind);
    }
  }

  close(): void {
    clearTimeout(this.limitTimer);
    this.reviewFaults();
    this.summaries.close();
    for (const period of this.ongoing) this.end(period, { endedBy: 'shutdown' });
  }

  private opened(event: CircuitEventOf<'opened'>): void {
    const period = this.byKey.get(periodKey(event, 'open'));
    if (period) return this.explain(period, event);
    if (this.summaries.has(event, 'open')) return;
    // A key that was opened with its whole circuit gets a period of its own if a probe fails.
    const imposed = event.trigger === 'manual' || event.trigger === 'fleet';
    const covered = event.from !== 'closed' || this.host.find(event).keysHeldOpen;
    if (event.key === undefined || !imposed || !covered) this.begin(event);
  }

  /** Gives its opening to a period that an action has begun. */
  private explain(period: Period, event: CircuitEventOf<'opened'>): void {
    if (period.opening || event.from !== 'closed') return;
    period.opening = structuredClone(event);
    this.host.changed(period);
  }

  private begin(event: Opening): void {
    const kind = kindOf(event);
    const byHand = event.trigger === 'manual';
    const flooding =
      event.key !== undefined &&
      !byHand &&
      this.keyOpenings.count(event.circuit) > LISTED_PER_MINUTE;
    if (flooding) return this.summaries.addKey(event, kind);

    const period = this.beginPeriod(event, kind, event.trigger === 'fleet');
    period.opening = structuredClone(event);
    if (kind === 'limit') this.watchLimits();
    if (byHand || event.trigger === 'fleet') return this.list(period);
    // In a fleet, even one brief change a minute from each instance would fill the history.
    const allowedIfAdaptive = this.host.isShared() ? 0 : 1;
    const allowed = this.host.find(event).adaptive ? allowedIfAdaptive : LISTED_PER_MINUTE;
    if (this.openings.count(topicOf(event.type, event)) <= allowed) this.list(period);
    else this.provisional.add(period);
  }

  private recovered(event: Closing): void {
    const period = this.byKey.get(periodKey(event, kindOf(event)));
    if (!period) return this.summaries.removeKey(event, kindOf(event));
    this.end(period, { closing: structuredClone(event), counts: { refused: event.refused } });
  }

  private acted(event: CircuitEventOf<'action'>): void {
    const { action, key } = event;
    const live = this.host.find(event);
    if (action === 'inject' || action === 'reset') this.endLiftedFaults(event);
    if (action === 'inject' && live.faultEnd !== undefined && event.options) {
      const period = this.beginPeriod(event, 'fault', false);
      this.faultEnds.set(period, live.faultEnd);
      this.host.changed(period);
    }
    // A key that is open with its whole circuit has no event when an action opens it too.
    const opensKey = key !== undefined && (action === 'trip' || action === 'force-open');
    if (!opensKey || live.closed || this.byKey.has(periodKey(event, 'open'))) return;
    if (this.summaries.has(event, 'open')) return;
    this.list(this.beginPeriod(event, 'open', event.instance !== undefined));
  }

  private endLiftedFaults(action: Address): void {
    this.reviewFaults();
    for (const [period, end] of this.faultEnds) {
      if (covers(action, period) && this.host.find(period).faultEnd !== end) this.end(period, {});
    }
  }

  private reviewFaults(): void {
    const now = performance.now();
    for (const [period, end] of this.faultEnds) {
      if (now >= end) this.end(period, { end, endedBy: 'expiry' });
    }
  }

  private watchLimits(): void {
    const check = (): void => {
      this.limitTimer = undefined;
      this.review();
      if ([...this.ongoing].some(({ kind }) => kind === 'limit')) this.watchLimits();
    };
    this.limitTimer ??= setTimeout(check, LIMIT_CHECK_MS).unref();
  }

  private beginPeriod(address: Address, kind: PeriodKind, fromFleet: boolean): Period {
    const live = this.host.find(address);
    const period = this.create(address, kind);
    this.byKey.set(periodKey(address, kind), period);
    if (!live.hasSucceeded) period.neverSucceeded = true;
    if (live.dryRun) period.dryRun = true;
    const outageStart = (fromFleet ? live.outageStart() : undefined) ?? Infinity;
    if (outageStart < this.startedAt) {
      period.outageStart = period.start - (toWallTime(period.start) - outageStart);
    }
    return period;
  }

  private create({ circuit, key }: Address, kind: PeriodKind): Period {
    const period = {
      id: `p${++this.count}`,
      circuit,
      key,
      kind,
      start: this.host.now(),
      counts: {},
    };
    this.ongoing.add(period);
    return period;
  }

  private list(period: Period): void {
    this.provisional.delete(period);
    const { opening } = period;
    const topic = opening && topicOf(opening.type, opening);
    if (topic && this.unlisted.has(topic)) {
      opening.unlisted = this.unlisted.get(topic);
      this.unlisted.delete(topic);
    }
    this.host.changed(period);
  }

  private end(period: Period, ending: Partial<Period>): void {
    Object.assign(period, { end: this.host.now() }, ending);
    this.ongoing.delete(period);
    this.byKey.delete(periodKey(period, period.kind));
    this.faultEnds.delete(period);
    if (!this.provisional.delete(period)) return this.host.changed(period);
    if (!isBrief(period) || period.endedBy === 'shutdown') return this.list(period);
    const topic = topicOf(period.opening!.type, period);
    this.unlisted.set(topic, (this.unlisted.get(topic) ?? 0) + 1);
    this.summaries.addBrief(period.opening!, period.counts.refused);
  }
}

const isBrief = ({ start, end = performance.now(), opening }: Period): boolean =>
  Math.round(end - start) < BRIEF_MS[opening!.type];
