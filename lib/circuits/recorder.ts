// Turns one circuit's events into periods. A period ends with a recovery, or when another cause
// takes over, so that none has two causes.
import type { CircuitEventOf } from '../types/events.js';
import type { History } from '../history/history.js';
import { type Action, isByHand, opensByOrder, type Period } from '../history/period.js';
import { Thinning } from '../history/thinning.js';
import type { Faults } from './faults.js';
import type { ManualControl } from './manual-control.js';
import type { Partition } from './partition.js';

/** A limit that nothing looks at, or a summary, is seen to end at most this late. */
const REVIEW_MS = 1000;

export const RECORDED_EVENTS = ['action', 'opened', 'closed', 'limited', 'unlimited'] as const;

type Key = string | undefined;
type Kind = 'open' | 'limit' | 'fault';

interface Recorded {
  readonly name: string;
  readonly root: Partition;
  readonly faults: Faults;
  readonly control: ManualControl;
  peek(key: Key): Partition | undefined;
}

interface Ongoing {
  readonly period: Period;
  /** The calls that its key had refused in this outage, before it began. */
  readonly refusedBefore: number;
  /** When the key's own fault was to end, as it began. */
  readonly faultEnd: number | undefined;
  /** To be called as it changes or ends. */
  readonly report: () => void;
}

export class Recorder {
  private readonly ongoing: Record<Kind, Map<Key, Ongoing>> = {
    open: new Map(),
    limit: new Map(),
    fault: new Map(),
  };
  private readonly thinning: Thinning;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly circuit: Recorded,
    private readonly history: History,
  ) {
    this.thinning = new Thinning(history);
  }

  /** The period that goes on for a key, whether or not it is listed. */
  current(kind: Kind, key: Key): Period | undefined {
    return this.ongoing[kind].get(key)?.period;
  }

  /** The same for the circuit and all its keys. */
  all(kind: Kind): Period[] {
    return [...this.ongoing[kind].values()].map(({ period }) => period);
  }

  heard(event: CircuitEventOf<(typeof RECORDED_EVENTS)[number]>): void {
    const { type, key } = event;
    if (type === 'action') this.acted(event);
    else if (type === 'opened') this.opened(event);
    else if (type === 'limited') this.begin('limit', key, { opening: event });
    else this.end(type === 'closed' ? 'open' : 'limit', key, { closing: structuredClone(event) });
    this.scheduleReview();
  }

  /** Takes the fleet's opening, which this instance's vote has brought about. */
  decided(decision: CircuitEventOf<'opened'>): void {
    const own = this.current('open', decision.key);
    if (own && !this.history.ongoing.has(own)) return;
    // The instance's last failure may be an old one, with no part in its vote.
    const lastFailure = own?.opening?.type === 'opened' ? own.opening.lastFailure : undefined;
    this.history.store?.append(this.history.stamped({ ...decision, lastFailure }));
  }

  /** Records what time alone has changed: a limit or a fault has run out, or a wait has ended. */
  review(): void {
    for (const key of this.ongoing.limit.keys()) this.circuit.peek(key)?.limit();
    this.reviewFaults();
    for (const [key, { period, report }] of this.ongoing.open) {
      const awaitsCall = this.circuit.peek(key)?.awaitsCall === true;
      if (awaitsCall === Boolean(period.awaitsCall)) continue;
      period.awaitsCall = awaitsCall;
      report();
    }
    this.thinning.endSummaries();
  }

  /** A key has been dropped to make room. One that is forced open stays so without its state. */
  evicted(key: Key): void {
    if (this.isForcedOpen(key)) return;
    for (const kind of ['open', 'limit'] as const) this.end(kind, key, { endedBy: 'eviction' });
  }

  close(): void {
    this.review();
    for (const kind of ['open', 'limit', 'fault'] as const) {
      for (const key of this.ongoing[kind].keys()) this.end(kind, key, { endedBy: 'shutdown' });
    }
    this.thinning.endSummaries(true);
    clearTimeout(this.timer);
  }

  private opened(opening: CircuitEventOf<'opened'>): void {
    const { key, from, trigger } = opening;
    const ongoing = this.ongoing.open.get(key);
    if (!isByHand(opening)) {
      const { failureRate, delay } = this.circuit.faults.of(key) ?? {};
      const cause = (failureRate || delay) && trigger !== 'fleet' ? 'fault' : 'failures';
      if (ongoing?.period.cause !== cause) this.begin('open', key, { cause, opening });
    } else if (from === 'closed' && ongoing) {
      // Its action came first, and began the period.
      ongoing.period.opening = structuredClone(opening);
      ongoing.report();
    } else if (from === 'closed' && this.isForcedOpen(key)) {
      // A key's override has come into effect, now that its whole circuit's is lifted.
      this.begin('open', key, { cause: 'force-open', opening });
    }
  }

  private acted(event: Action): void {
    const { action, key, fault } = event;
    this.history.acted(event);
    this.reviewFaults();
    if (fault) this.begin('fault', key, { cause: 'inject' });
    if (!opensByOrder(action) || this.circuit.peek(key)?.breaker.closed !== false) return;
    this.begin('open', key, { cause: action });
    // An action on the whole circuit takes over from its keys' own outages.
    for (const { key: other, cause } of key === undefined ? this.all('open') : []) {
      if (other !== key && cause !== 'force-open') this.end('open', other, { endedBy: action });
    }
  }

  private reviewFaults(): void {
    for (const [key, { faultEnd: end }] of this.ongoing.fault) {
      if (performance.now() >= end!) this.end('fault', key, { end, endedBy: 'expiry' });
      else if (this.circuit.faults.own(key)?.until !== end) this.end('fault', key, {});
    }
  }

  private begin(kind: Kind, key: Key, facts: Pick<Period, 'cause' | 'opening'>): void {
    const { name, root, faults } = this.circuit;
    this.end(kind, key, { endedBy: facts.cause });
    const period = this.history.newPeriod({ circuit: name, key, kind, ...structuredClone(facts) });
    if (!(this.circuit.peek(key) ?? root).breaker.enforcing) period.dryRun = true;
    this.ongoing[kind].set(key, {
      period,
      refusedBefore: this.refused(kind, key) ?? 0,
      faultEnd: faults.own(key)?.until,
      report: this.thinning.add(period, root.settings.adaptive),
    });
  }

  private end(kind: Kind, key: Key, ending: Partial<Period>): void {
    const ongoing = this.ongoing[kind].get(key);
    if (!ongoing) return;
    this.ongoing[kind].delete(key);
    const { period, refusedBefore, report } = ongoing;
    const refused = ending.closing?.refused ?? this.refused(kind, key);
    if (refused !== undefined) period.counts.refused = Math.max(0, refused - refusedBefore);
    Object.assign(period, { end: this.history.stamp() }, ending);
    report();
  }

  private scheduleReview(): void {
    if (this.timer || this.ongoing.limit.size + this.thinning.summaries.size === 0) return;
    this.timer = setTimeout(() => {
      this.timer = undefined;
      this.review();
      this.scheduleReview();
    }, REVIEW_MS).unref();
  }

  private refused(kind: Kind, key: Key): number | undefined {
    return kind === 'open' ? this.circuit.peek(key)?.breaker.phase.incident?.refused : undefined;
  }

  private isForcedOpen(key: Key): boolean {
    return this.circuit.control.overrides.get(key)?.override === 'open';
  }
}
