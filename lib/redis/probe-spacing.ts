// Spaces out a fleet's probes during one outage, much as Ethernet spaces out its senders: each
// listens, and goes once the others have been silent for long enough. Nobody asks for permission,
// so an instance that hears nothing probes as it would alone.
//
// Times are measured in cycles. An instance's cycle is the time from one of its probes to the next
// if it had no fleet.
import type { Incident } from '../breaker/state.js';
import type { Partition } from '../circuits/partition.js';

/**
 * The others may all fail for reasons of their own, so there is a longest delay: one cycle for
 * each of them beyond this many. The probes of so few do no harm, and holding them back would cost
 * more calls than it saves.
 */
const HARMLESS_OTHERS = 5;
/**
 * The silence after which an instance probes. The one whose last probe is oldest needs the least,
 * so that they go round in order. A shorter one sends more probes, and a longer one delays recovery.
 */
const SILENCE = { first: 0.75, last: 1.1 };
/** A success shows that the dependency is not dead, so for this long all probe as they would alone. */
const FREE_AFTER_SUCCESS = 3;
/** Bounds the memory for one circuit or key. A larger fleet sends more probes in proportion. */
const MAX_PROBERS = 200;

export class ProbeSpacing {
  /** When each session last announced a probe, oldest first. This instance's own is among them. */
  private readonly probers = new Map<string, { at: number; previousAt: number }>();
  private succeededAt = -Infinity;

  constructor(private readonly ownSession: string) {}

  recordProbe(session: string, now: number): void {
    const previousAt = this.probers.get(session)?.at ?? -Infinity;
    this.probers.delete(session);
    this.probers.set(session, { at: now, previousAt });
    if (this.probers.size > MAX_PROBERS) this.probers.delete(this.probers.keys().next().value!);
  }

  recordSuccess(now: number): void {
    this.succeededAt = now;
  }

  /** The earliest time for this instance's next probe, given when it sent its last. */
  notBefore(now: number, ownProbeAt: number, cycle: number): number {
    if (now < this.succeededAt + FREE_AFTER_SUCCESS * cycle) return 0;
    // One that has missed two rounds has stopped probing.
    const since = now - 2 * this.probers.size * cycle;
    const active = [...this.probers].filter(([, { at }]) => at >= since);
    const position = active.findIndex(([session]) => session === this.ownSession);
    const others = active.filter((_, index) => index !== position).map(([, probes]) => probes);
    const longestDelay = others.length - HARMLESS_OTHERS;
    if (longestDelay <= 0) return 0;
    // One that has probed twice since we did has jumped the line, and does not delay us again.
    const lastInLine = others.findLast(({ previousAt }) => previousAt <= ownProbeAt + cycle);
    if (!lastInLine) return 0;
    const { first, last } = SILENCE;
    const silence = first + ((last - first) * Math.max(0, position)) / others.length;
    return Math.min(lastInLine.at + silence * cycle, ownProbeAt + longestDelay * cycle);
  }
}

/** A cycle is a failure, the wait after it, and the time until the next call. */
export function cycleOf(partition: Partition, incident: Incident, failureMs: number): number {
  const age = performance.now() - incident.startedAt;
  const calls = Math.max(incident.calls, 1);
  const wait = waitAlone(partition, age);
  // An instance that seldom calls has few probes to save, and much to lose by a refusal.
  const untilNextCall = Math.min(age / calls, wait);
  // An adaptive circuit does not wait for a probe's answer.
  return (partition.breaker.probesOverlap ? 0 : failureMs) + wait + untilNextCall;
}

/**
 * A growing wait counts an instance's own probes, which are few in a fleet, so it is worked out
 * from the outage's age. The divisor keeps it below what it would have been two cycles ago.
 */
function waitAlone(partition: Partition, age: number): number {
  const { openDuration } = partition.settings;
  if (typeof openDuration !== 'object') return partition.breaker.usualWait();
  const { initial, factor, max } = openDuration;
  return Math.min(max, Math.max(initial, (initial + age * (factor - 1)) / (3 * factor - 2)));
}
