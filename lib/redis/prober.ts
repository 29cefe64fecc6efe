import type { Cause, Transition } from '../breaker/state.js';
import type { Partition } from '../circuits/partition.js';
import type { Decision, Decisions } from './decisions.js';
import type { Evidence } from './evidence.js';
import { RECENT_MS } from './format.js';
import { cycleOf, ProbeSpacing } from './probe-spacing.js';
import type { RequestLoop } from './request-loop.js';

/** The script's answer when it has no decision on a circuit. */
const NO_DECISION = -1;
/** Probes that go together, or that end at once and say nothing, are announced once. */
const MIN_ANNOUNCEMENT_GAP_MS = 100;
const HELD_BACK = 'other instances are probing';

/** A dry run, or a circuit that is forced, neither votes nor follows. */
export const takesPart = ({ settings, breaker }: Partition): boolean =>
  settings.enforce && !breaker.override;

export const byFleet = (reason: string): Cause => ({ trigger: 'fleet', reason });

/**
 * Announces this instance's probes during one of the fleet's outages, and lengthens its wait while
 * it hears others probe. The wait is set ahead of time, so no call ever asks Redis.
 */
export class Prober {
  private readonly spacing: ProbeSpacing;
  private readonly announcedAt = { probing: -Infinity, succeeded: -Infinity };
  private lastProbeAt = performance.now();
  /** While the wait is lengthened, when it would have ended. */
  private ownWaitEndsAt?: number;
  /** It has begun to probe, or an operator has asked it to, so it is left alone until it reopens. */
  private committed = false;

  constructor(
    readonly outage: Decision,
    private readonly partition: Partition,
    private readonly evidence: Evidence,
    private readonly fleet: { readonly requests: RequestLoop; readonly decisions: Decisions },
  ) {
    this.spacing = new ProbeSpacing(fleet.requests.session);
  }

  changed({ to, trigger, reason }: Transition): void {
    if (reason !== HELD_BACK) this.ownWaitEndsAt = undefined;
    this.committed = to.state === 'half-open' && trigger === 'manual';
  }

  probing(): void {
    this.lastProbeAt = performance.now();
    // An adaptive circuit keeps sending probes while others hang, so it has to be stopped.
    this.committed = !this.partition.breaker.probesOverlap;
    if (this.hasFailed) void this.announce('probing');
  }

  succeeded(): void {
    void this.announce('succeeded');
    this.heardSuccess();
  }

  heardProbe(session: string): void {
    this.spacing.recordProbe(session, performance.now());
    if (session !== this.fleet.requests.session) this.setWait();
  }

  heardSuccess(): void {
    this.spacing.recordSuccess(performance.now());
    this.setWait();
  }

  /** The failures that opened it count as a first probe, so that all know who is in the outage. */
  review(): void {
    if (this.hasFailed && this.announcedAt.probing === -Infinity) void this.announce('probing');
    this.setWait();
  }

  /** Whether its own calls have met this outage. Only then do others' probes speak for it. */
  private get hasFailed(): boolean {
    const { failedAt, throttled } = this.evidence;
    if (throttled || this.partition.incident?.unconfirmed) return false;
    return failedAt >= this.outage.local.failingSince - RECENT_MS;
  }

  private setWait(): void {
    const { partition, evidence } = this;
    const incident = partition.incident;
    if (!incident || this.committed || !takesPart(partition)) return;
    const now = performance.now();
    const cycle = cycleOf(partition, incident, evidence.failureMs);
    const notBefore = this.hasFailed ? this.spacing.notBefore(now, this.lastProbeAt, cycle) : 0;
    const ownWaitEndsAt = this.ownWaitEndsAt ?? now + (partition.retryAfterMs() ?? 0);
    const wasHeld = this.ownWaitEndsAt !== undefined;
    const isHeld = notBefore > Math.max(now, ownWaitEndsAt);
    if (!isHeld && !wasHeld) return;
    partition.breaker.open(byFleet(HELD_BACK), now, Math.max(now, notBefore, ownWaitEndsAt) - now);
    this.ownWaitEndsAt = isHeld ? ownWaitEndsAt : undefined;
  }

  private async announce(op: 'probing' | 'succeeded'): Promise<void> {
    const now = performance.now();
    if (now < this.announcedAt[op] + MIN_ANNOUNCEMENT_GAP_MS) return;
    this.announcedAt[op] = now;
    const { id, since } = this.outage;
    const wait = Math.round(this.partition.breaker.usualWait());
    const result = await this.fleet.requests.send({ op, id, since, wait });
    if (result === NO_DECISION) this.fleet.decisions.drop(this.outage);
  }
}
