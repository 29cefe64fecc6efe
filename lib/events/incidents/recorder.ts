// Turns this instance's events into periods. A period ends with a recovery, or when another cause
// takes over, so that none has two causes.
import type { EventBus } from '../event-bus.js';
import type { CircuitEventOf } from '../events.js';
import {
  type Action,
  type Address,
  addressOf,
  type Cause,
  type Closing,
  isByHand,
  type Period,
} from './period.js';
import { Thinning, type ThinningHost } from './thinning.js';

/** A limit that nothing looks at, or a summary, is seen to end at most this late. */
const REVIEW_MS = 1000;

/** What the history needs to know of a circuit or key, beyond what its events say. */
export interface LiveCircuit {
  readonly dryRun: boolean;
  readonly closed: boolean;
  /** By an override of its own, and not by that of its whole circuit. */
  readonly forcedOpen: boolean;
  readonly awaitsCall: boolean;
  /** The calls refused since it was last closed. */
  readonly refused: number;
  /** An injected fault makes its calls fail or lag. */
  readonly faulty: boolean;
  /** When a fault of its own ends, on the monotonic clock. */
  readonly faultEnd: number | undefined;
  readonly adaptive: boolean;
  /** Lifts a limit that has run out, which otherwise waits for the next call or snapshot. */
  expireLimit(): void;
}

export interface RecorderHost extends ThinningHost {
  find(address: Address): LiveCircuit;
}

/** A period that goes on, with how its circuit stood when it began. */
interface Ongoing {
  readonly period: Period;
  readonly before: Pick<LiveCircuit, 'refused' | 'faultEnd'>;
}

export class Recorder {
  /** By circuit, and then by kind and key. */
  private readonly circuits = new Map<string, Map<string, Ongoing>>();
  private readonly thinning: Thinning;
  private timer?: NodeJS.Timeout;

  constructor(
    bus: EventBus,
    private readonly host: RecorderHost,
  ) {
    this.thinning = new Thinning(host);
    bus.on('opened', (event) => this.opened(event));
    bus.on('limited', (event) => this.begin(event, { kind: 'limit', opening: event }));
    bus.on('closed', (event) => this.recovered(event, 'open'));
    bus.on('unlimited', (event) => this.recovered(event, 'limit'));
    bus.on('action', (event) => this.acted(event));
  }

  /** The periods that have not ended, with a flood's summary in place of its keys. */
  get ongoing(): Period[] {
    const periods = this.all().map(({ period }) => period);
    return [...periods.filter((one) => !this.isInFlood(one)), ...this.thinning.summaries.keys()];
  }

  /** The period that goes on at an address, whether or not it is listed. */
  current(address: Address, kind: Period['kind']): Period | undefined {
    return this.find(address, kind)?.period;
  }

  /** The limits that go on in a circuit and its keys, whether or not they are listed. */
  limitsOf(circuit: string): Period[] {
    if (!this.circuits.has(circuit)) return [];
    return this.all(circuit).flatMap(({ period }) => (period.kind === 'limit' ? period : []));
  }

  isInFlood(period: Period): boolean {
    return this.thinning.flooded.has(period);
  }

  /** Records what time alone has changed, with no event: a fault has expired, or a wait has ended. */
  review(): void {
    for (const { period } of this.all()) {
      const live = this.host.find(period);
      if (period.kind === 'limit') live.expireLimit();
      if (period.kind === 'fault') this.reviewFault(period);
      if (period.kind !== 'open' || live.awaitsCall === Boolean(period.awaitsCall)) continue;
      period.awaitsCall = live.awaitsCall;
      this.thinning.changed(period);
    }
    this.thinning.review();
  }

  /** A key has been dropped to make room, and its state with it. */
  evicted(address: Address): void {
    for (const kind of ['open', 'limit'] as const) this.end(address, kind, { endedBy: 'eviction' });
  }

  close(): void {
    this.review();
    for (const { period } of this.all()) this.interrupt(period, 'shutdown');
    this.thinning.close();
    clearTimeout(this.timer);
  }

  private opened(event: CircuitEventOf<'opened'>): void {
    const period = this.current(event, 'open');
    const live = this.host.find(event);
    if (!isByHand(event)) {
      const cause = live.faulty && event.trigger !== 'fleet' ? 'fault' : 'failures';
      if (period?.cause !== cause) this.begin(event, { kind: 'open', cause, opening: event });
    } else if (event.from === 'closed' && period) {
      // Its action came first, and began the period.
      period.opening = structuredClone(event);
      this.thinning.changed(period);
    } else if (event.from === 'closed' && live.forcedOpen) {
      // A key's override has come into effect, now that its whole circuit's is lifted.
      this.begin(event, { kind: 'open', cause: 'force-open', opening: event });
    }
  }

  private recovered(closing: Closing, kind: 'open' | 'limit'): void {
    const ongoing = this.find(closing, kind);
    if (!ongoing) return;
    const refused = closing.refused - (kind === 'open' ? ongoing.before.refused : 0);
    const counts = { refused: Math.max(0, refused) };
    this.end(closing, kind, { closing: structuredClone(closing), counts });
  }

  private acted(event: Action): void {
    const { action, circuit, key, fault } = event;
    // An action on a whole circuit reaches its keys.
    const reached = (kind: Period['kind']): Period[] =>
      (key === undefined ? this.all(circuit) : [this.find(event, kind)]).flatMap((one) =>
        one?.period.kind === kind ? one.period : [],
      );
    for (const period of reached('fault')) this.reviewFault(period);
    if (fault) this.begin(event, { kind: 'fault', cause: 'inject' });
    if ((action !== 'trip' && action !== 'force-open') || this.host.find(event).closed) return;
    this.begin(event, { kind: 'open', cause: action });
    for (const period of reached('open')) {
      if (period.key !== key && period.cause !== 'force-open') this.interrupt(period, action);
    }
  }

  private reviewFault(period: Period): void {
    const end = this.find(period, 'fault')!.before.faultEnd!;
    if (performance.now() >= end) this.end(period, 'fault', { end, endedBy: 'expiry' });
    else if (this.host.find(period).faultEnd !== end) this.end(period, 'fault', {});
  }

  private begin(address: Address, facts: Pick<Period, 'kind' | 'cause' | 'opening'>): void {
    const { circuit, key } = address;
    const previous = this.current(address, facts.kind);
    if (previous) this.interrupt(previous, facts.cause!);
    const { dryRun, refused, faultEnd, adaptive } = this.host.find(address);
    const period: Period = { ...this.host.blank(), circuit, key, ...structuredClone(facts) };
    if (dryRun) period.dryRun = true;
    const ofCircuit = this.circuits.get(circuit) ?? new Map<string, Ongoing>();
    this.circuits.set(circuit, ofCircuit);
    ofCircuit.set(facts.kind + addressOf(address), { period, before: { refused, faultEnd } });
    this.thinning.began(period, adaptive);
    if (facts.kind === 'limit' || this.thinning.summaries.size > 0) this.scheduleReview();
  }

  /** Ends a period that has seen no recovery. */
  private interrupt(period: Period, endedBy: Cause | 'shutdown'): void {
    const { before } = this.find(period, period.kind)!;
    const refused = Math.max(0, this.host.find(period).refused - before.refused);
    this.end(period, period.kind, { endedBy, counts: period.kind === 'open' ? { refused } : {} });
  }

  private end(address: Address, kind: Period['kind'], ending: Partial<Period>): void {
    const period = this.current(address, kind);
    if (!period) return;
    this.circuits.get(address.circuit)!.delete(kind + addressOf(address));
    this.thinning.ended(Object.assign(period, { end: this.host.now() }, ending));
    if (this.thinning.summaries.size > 0) this.scheduleReview();
  }

  private scheduleReview(): void {
    this.timer ??= setTimeout(() => {
      const limits = this.all().filter(({ period }) => period.kind === 'limit');
      for (const { period } of limits) this.host.find(period).expireLimit();
      this.thinning.endQuietSummaries();
      this.timer = undefined;
      if (limits.length > 0 || this.thinning.summaries.size > 0) this.scheduleReview();
    }, REVIEW_MS).unref();
  }

  private find(address: Address, kind: Period['kind']): Ongoing | undefined {
    return this.circuits.get(address.circuit)?.get(kind + addressOf(address));
  }

  private all(circuit?: string): Ongoing[] {
    const maps = circuit === undefined ? [...this.circuits.values()] : [this.circuits.get(circuit)];
    return maps.flatMap((periods) => [...(periods?.values() ?? [])]);
  }
}
