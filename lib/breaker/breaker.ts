import { isDeepStrictEqual } from 'node:util';
import type { CoreSettings } from '../options/core.js';
import type { Outcome } from '../options/options.js';
import { Counts } from './counts.js';
import { type BreakerRules, CLASSIC_RULES, openDuration, type ProbeSchedule } from './rules.js';
import {
  type BreakerPermit,
  type Cause,
  type Clock,
  type CountedCall,
  type Incident,
  isOrder,
  type Override,
  type Phase,
  type Transition,
} from './state.js';
import { createWindow } from './window.js';

const CLOSED: Phase = { state: 'closed' };
const NO_GENERATION = -1;

/** What the machine keeps while it is not closed. */
interface Recovery {
  schedule: ProbeSchedule;
  /** Probes from an earlier generation decide nothing. */
  probesCountFrom: number;
  /** When the present phase began. */
  since: number;
  /** The clock that its times were read from. */
  clock: typeof performance;
}

/**
 * The state machine: closed, open and half-open. It holds no timer, and time moves on when it is
 * asked. Each change of state starts a new generation, so that a call which was admitted before
 * the change cannot undo it.
 */
export class Breaker {
  override?: Override = undefined;
  counts: Counts;
  /** As it was when last asked for. `phaseAt` moves it on. */
  phase = CLOSED;
  private generation = 0;
  private recovery?: Recovery = undefined;

  constructor(
    private settings: CoreSettings,
    private readonly listener: { changed(transition: Transition): void },
    public rules: BreakerRules = CLASSIC_RULES,
  ) {
    this.counts = new Counts(settings);
  }

  /** Needs no time, since only an outcome or an order leads into or out of closed. */
  get closed(): boolean {
    return this.phase.state === 'closed';
  }

  /** Whether a call that may not go ahead is really refused, which in a dry run it is not. */
  get enforcing(): boolean {
    return this.settings.enforce || this.override === 'open';
  }

  phaseAt(now: number): Phase {
    if (this.phase.state === 'closed') return this.phase;
    if (this.clockHasRestarted(now)) this.restartPhase(this.phase);
    if (this.phase.state === 'open' && now >= this.phase.until) {
      this.halfOpen({ trigger: 'wait', reason: 'the wait is over' }, this.phase.until);
    }
    return this.phase;
  }

  /** Returns a permit, or nothing for a refusal. A call inside a probe rides on the probe's. */
  admit(now: number, enclosing?: BreakerPermit, background = false): BreakerPermit | undefined {
    const phase = this.phaseAt(now);
    const permit =
      phase.state === 'closed'
        ? this.issue(now, false)
        : this.admitInOutage(phase, now, enclosing, background);
    if (permit) permit.background = background;
    return permit;
  }

  /** A permit for a call that goes ahead whatever the state, and decides nothing. */
  uncounted(now: number): BreakerPermit {
    return this.issue(now, false, NO_GENERATION);
  }

  /** The time until a probe may go, unless one ends first. */
  untilNextProbe(now: number): number {
    const phase = this.phaseAt(now);
    if (phase.state !== 'half-open') return phase.state === 'open' ? phase.until - now : Infinity;
    const { probes } = phase;
    const { halfOpenMaxCalls, probeTimeout } = this.settings;
    if (probes.length === 0) return 0;
    if (probes.length < halfOpenMaxCalls) return this.recovery!.schedule.untilNextProbe(now);
    return Math.max(0, probes[0]!.issuedAt + probeTimeout - now);
  }

  /** The wait between probes that the present outage calls for, or one that began now. */
  usualWait(): number {
    const now = performance.now();
    const schedule = this.scheduleFor(this.incidentAt(now));
    return schedule.usualGap?.(now) ?? schedule.openFor(now);
  }

  /** Whether it sends a probe while earlier ones are unanswered. */
  get probesOverlap(): boolean {
    return this.recovery?.schedule.overlaps ?? false;
  }

  /** Its call is on its way, after any wait for a limiter. */
  sent(permit: BreakerPermit): void {
    permit.position = ++this.counts.sent;
  }

  isCurrent(permit: BreakerPermit): boolean {
    return permit.generation === this.generation;
  }

  record(
    permit: BreakerPermit,
    outcome: Outcome,
    slow: boolean,
    error: unknown,
    clock: Clock,
  ): void {
    const call = { permit, failed: outcome === 'failure', slow, error };
    if (!this.closed) this.recordProbe(call, outcome === 'ignored', clock());
    else if (!this.isCurrent(permit)) return;
    else if (outcome === 'ignored') this.counts.ignore(permit);
    else this.count(call, clock);
  }

  /** Opens by its own rules, on account of `call` if one has failed. */
  trip(cause: Cause, now: number, call?: CountedCall): void {
    const incident = this.incidentAt(now);
    const schedule = this.scheduleFor(incident);
    incident.unconfirmed = false;
    if (call) schedule.failed?.(call, now);
    this.enter(
      { state: 'open', until: now + schedule.openFor(now), incident },
      cause,
      now,
      schedule,
    );
  }

  /** Opens for `wait`, or else for the configured duration. An override stands in its way. */
  open(cause: Cause, now: number, wait?: number, unconfirmed = false): void {
    const incident = this.incidentAt(now);
    if (this.override === 'closed') return;
    incident.unconfirmed = unconfirmed;
    wait ??= openDuration(this.settings, incident, now);
    const until = this.override ? Infinity : now + wait;
    this.enter({ state: 'open', until, incident }, cause, now);
  }

  halfOpen(cause: Cause, now: number): void {
    if (this.phase.state !== 'open' || this.override) return;
    const { incident } = this.phase;
    this.enter({ state: 'half-open', probes: [], successes: 0, incident }, cause, now);
  }

  close(cause: Cause, now: number): void {
    if (this.override === 'open') return;
    this.counts = new Counts(this.settings);
    this.enter(CLOSED, cause, now);
  }

  /** Holds the circuit open or closed. Without an override, it is reset. */
  force(override: Override | undefined, cause: Cause, now: number): void {
    this.override = override;
    if (override === 'open') this.open(cause, now);
    else this.close(cause, now);
  }

  configure(settings: CoreSettings, rules: BreakerRules = CLASSIC_RULES): void {
    if (!isDeepStrictEqual(settings.slidingWindow, this.settings.slidingWindow)) {
      this.counts.window = createWindow(settings);
    }
    this.settings = settings;
    this.rules = rules;
    const { incident } = this.phase;
    if (incident) this.recovery!.schedule = rules.probeSchedule(incident, settings);
  }

  private admitInOutage(
    phase: Exclude<Phase, { state: 'closed' }>,
    now: number,
    enclosing: BreakerPermit | undefined,
    background: boolean,
  ): BreakerPermit | undefined {
    phase.incident.calls++;
    if (phase.incident.sparesLiveCalls && !background) return this.issue(now, true);
    if (phase.state === 'half-open') {
      if (enclosing && this.isCurrent(enclosing)) return this.issue(now, false);
      if (phase.incident.unconfirmed) return this.issue(now, true);
      const { probeTimeout } = this.settings;
      phase.probes = phase.probes.filter((probe) => now < probe.issuedAt + probeTimeout);
      if (this.untilNextProbe(now) === 0) {
        const probe = this.issue(now, true);
        if (this.recovery?.schedule.isStale?.(now)) phase.incident.unconfirmed = true;
        this.recovery?.schedule.sent?.(now);
        phase.probes.push(probe);
        return probe;
      }
    }
    return this.enforcing ? undefined : this.uncounted(now);
  }

  private issue(now: number, probe: boolean, generation = this.generation): BreakerPermit {
    return { generation, probe, issuedAt: now, position: 0, background: false };
  }

  private count(call: CountedCall, clock: Clock): void {
    this.counts.record(call, clock);
    const cause = this.rules.tripCause(call, this.counts, this.settings);
    if (cause && !this.override) this.trip(cause, clock(), call);
  }

  /** Also hears the calls that were made inside a probe, whose failure is the probe's. */
  private recordProbe(call: CountedCall, ignored: boolean, now: number): void {
    const { phase } = this;
    const { permit, failed, slow } = call;
    const { schedule, probesCountFrom } = this.recovery!;
    if (permit.generation < (permit.probe ? probesCountFrom : this.generation)) {
      if (failed) this.extendWait(schedule.askedToWait?.(call, now) ?? 0, now);
      return;
    }
    if (phase.state === 'half-open') phase.probes = phase.probes.filter((each) => each !== permit);
    if (ignored) {
      if (permit.probe) schedule.ignored?.();
    } else if (failed || slow) {
      schedule.failed?.(call, now);
      if (phase.state !== 'half-open') {
        return this.extendWait(schedule.askedToWait?.(call, now) ?? 0, now);
      }
      phase.incident.reopenings++;
      const reason = failed ? 'a probe failed' : 'a probe was slow';
      this.open({ trigger: 'probe', reason }, now, schedule.openFor(now));
    } else if (permit.probe) {
      this.probeSucceeded(schedule, now);
    }
  }

  /** A call from before the opening decides nothing, but its `Retry-After` still holds. */
  private extendWait(ms: number, now: number): void {
    const phase = this.phaseAt(now);
    if (ms <= (phase.state === 'open' ? phase.until - now : 0)) return;
    this.open({ trigger: 'probe', reason: 'the dependency asked for a longer wait' }, now, ms);
  }

  private probeSucceeded(schedule: ProbeSchedule, now: number): void {
    const { phase } = this;
    const { successThreshold: needed } = this.settings;
    const successes = schedule.succeeded(
      phase.state === 'half-open' ? ++phase.successes : 0,
      needed,
    );
    const reason = `${successes === 1 ? 'a probe' : `${successes} probes`} succeeded`;
    if (successes >= needed) this.close({ trigger: 'probe', reason }, now);
    else if (schedule.untilNextProbe(now) === 0) this.halfOpen({ trigger: 'probe', reason }, now);
  }

  /** Fake timers bring a clock of their own, which starts at zero and can be set back to that. */
  private clockHasRestarted(now: number): boolean {
    const { clock, since } = this.recovery!;
    // A caller may ask about the past, so only the clock itself can say that it has stepped back.
    return clock !== globalThis.performance || (now < since && clock.now() < since);
  }

  /** Takes the phase to have begun at the new clock's zero, so that no wait grows longer. */
  private restartPhase(phase: Exclude<Phase, { state: 'closed' }>): void {
    const recovery = this.recovery!;
    const step = Math.ceil(recovery.since);
    const { openedAt, startedAt } = phase.incident;
    const incident = { ...phase.incident, openedAt: openedAt - step, startedAt: startedAt - step };
    this.phase =
      phase.state === 'open'
        ? { ...phase, incident, until: phase.until - step }
        : { ...phase, incident, probes: [] };
    const schedule = this.rules.probeSchedule(incident, this.settings);
    this.recovery = { ...recovery, schedule, since: 0, clock: performance };
  }

  /** The present outage, or the one that would begin now. */
  private incidentAt(now: number): Incident {
    const { incident } = this.phaseAt(now);
    if (incident) return incident;
    const { streak: calls, streakStartedAt } = this.counts;
    const startedAt = calls > 0 ? streakStartedAt : now;
    return { openedAt: now, startedAt, calls, refused: 0, reopenings: 0 };
  }

  private scheduleFor(incident: Incident): ProbeSchedule {
    return this.recovery?.schedule ?? this.rules.probeSchedule(incident, this.settings);
  }

  /** Commits first and tells after, so that a listener may read or change the state. */
  private enter(to: Phase, cause: Cause, at: number, first?: ProbeSchedule): void {
    const { trigger, reason, byOperator } = cause;
    const transition = { from: this.phase, to, trigger, reason, byOperator, at };
    const schedule =
      first ?? (to.incident ? this.scheduleFor(to.incident) : this.recovery?.schedule);
    const stillCountFrom =
      schedule?.overlaps && !isOrder(trigger) && this.recovery?.probesCountFrom;
    this.phase = to;
    this.generation++;
    this.recovery = to.incident && {
      schedule: schedule!,
      probesCountFrom: stillCountFrom || this.generation,
      since: at,
      clock: performance,
    };
    schedule?.changed?.(transition);
    this.listener.changed(transition);
  }
}
