import { isDeepStrictEqual } from 'node:util';
import type { Outcome } from '../options/options.js';
import { type Settings, waitsAdaptively } from '../options/settings.js';
import { Probing, type Pushback } from './adaptive/probing.js';
import { openDuration } from './open-duration.js';
import type { Cause, Incident, Override, Permit, Phase, Transition } from './state.js';
import { TripRules } from './trip-rules.js';
import { createWindow, type Window } from './window.js';

const CLOSED: Phase = { state: 'closed' };
const NO_GENERATION = -1;

/** The state machine. It holds no timer and reads no clock: time moves on when it is asked. */
export class Breaker {
  override?: Override;
  private rules: TripRules;
  private phase = CLOSED;
  generation = 0;
  private lastProbing?: Probing;

  constructor(
    private settings: Settings,
    private readonly listener: { changed(transition: Transition): void },
  ) {
    this.rules = new TripRules(settings);
  }

  get window(): Window {
    return this.rules.window;
  }

  /** Needs no time, since only an outcome or an order leads into or out of closed. */
  get closed(): boolean {
    return this.phase.state === 'closed';
  }

  phaseAt(now: number): Phase {
    if (this.phase.state === 'open' && now >= this.phase.until) {
      this.halfOpen({ trigger: 'wait', reason: 'the wait is over' }, this.phase.until);
    }
    return this.phase;
  }

  /** Whether a call that may not go ahead is really refused, which in a dry run it is not. */
  get enforcing(): boolean {
    return this.settings.enforce || this.override === 'open';
  }

  /** Returns a permit, or nothing for a refusal. A call inside a probe rides on the probe's. */
  admit(now: number, enclosing?: Permit): Permit | undefined {
    const phase = this.phaseAt(now);
    if (phase.state === 'closed') return this.issue(now, false);

    phase.incident.calls++;
    if (phase.state === 'half-open') {
      if (enclosing && this.isCurrent(enclosing)) return this.issue(now, false);
      const { probeTimeout } = this.settings;
      phase.probes = phase.probes.filter((probe) => now < probe.issuedAt + probeTimeout);
      if (this.untilNextProbe(now) === 0) {
        const probe = this.issue(now, true);
        phase.incident.probing?.sent(now);
        phase.probes.push(probe);
        return probe;
      }
    }
    return this.enforcing ? undefined : this.uncounted(now);
  }

  /** A permit for a call that goes ahead whatever the state, and decides nothing. */
  uncounted(now: number): Permit {
    return this.issue(now, false, NO_GENERATION);
  }

  /** The time until a probe may go, unless one ends first. */
  untilNextProbe(now: number): number {
    const phase = this.phaseAt(now);
    if (phase.state !== 'half-open') return phase.state === 'open' ? phase.until - now : Infinity;
    const { probes, incident } = phase;
    const { halfOpenMaxCalls, probeTimeout } = this.settings;
    if (probes.length === 0) return 0;
    if (probes.length < halfOpenMaxCalls) return incident.probing?.wait(now) ?? 0;
    return Math.max(0, probes[0]!.issuedAt + probeTimeout - now);
  }

  /** The wait that it would take by itself, were it to open now. */
  ownWait(now: number, incident = this.incidentAt(now)): number {
    return incident.probing?.pause(now) ?? openDuration(this.settings, incident, now);
  }

  /** Apart from `admit`, since the fleet can refuse a call too. */
  countRefusal(): void {
    if (this.phase.incident) this.phase.incident.refused++;
  }

  isCurrent(permit: Permit): boolean {
    return permit.generation === this.generation;
  }

  /** Whether `settle` would look at the time. Good news on a clean count changes no state. */
  needsTime(outcome: Outcome): boolean {
    const { failures, slow } = this.window;
    const clean =
      this.closed && this.settings.slidingWindow.type === 'count' && failures + slow === 0;
    return outcome === 'failure' || !clean;
  }

  /** Counts a success in one step, where it can change nothing else. Returns whether it has. */
  countIfClean(generation: number): boolean {
    const { window, debt, streak } = this.rules;
    if (generation !== this.generation || debt || streak > 0 || this.needsTime('success'))
      return false;
    window.record(false, false, NaN);
    return true;
  }

  settle(permit: Permit, outcome: Outcome, slow: boolean, now: number, pushback?: Pushback): void {
    const { phase } = this;
    if (phase.state === 'closed') {
      const counts = outcome !== 'ignored' && this.isCurrent(permit);
      if (counts) this.count(permit, outcome === 'failure', slow, now, pushback);
      return;
    }

    const { probing } = phase.incident;
    const from = probing && permit.probe ? probing.countsFrom : this.generation;
    if (permit.generation < from) return;
    if (phase.state === 'half-open') phase.probes = phase.probes.filter((each) => each !== permit);
    if (outcome === 'failure' || (outcome === 'success' && slow)) {
      probing?.failed(now, pushback);
      const reason = outcome === 'failure' ? 'a probe failed' : 'a probe was slow';
      if (phase.state === 'half-open')
        this.open({ trigger: 'probe', reason }, now, probing?.pause(now));
    } else if (permit.probe) {
      if (outcome === 'ignored') probing?.withdrawn();
      else this.probeSucceeded(phase, now);
    }
  }

  /** Opens for `wait`, or else for the configured duration. An override stands in its way. */
  open(cause: Cause, now: number, wait?: number): void {
    const incident = this.incidentAt(now);
    if (this.override === 'closed') return;
    if (this.phase.state === 'half-open' && cause.trigger === 'probe') incident.reopenings++;
    if (this.phase.state === 'half-open' && cause.trigger === 'fleet')
      incident.probing?.leftToOthers();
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
    const byHand = cause.trigger === 'manual';
    const { debt } = this.rules;
    this.rules = new TripRules(this.settings);
    if (!byHand) this.rules.debt = debt?.forgiven();
    this.lastProbing = byHand ? undefined : this.phase.incident?.probing?.endedAt(now);
    this.enter(CLOSED, cause, now);
  }

  /** Holds the circuit open or closed. Without an override, it is reset. */
  force(override: Override | undefined, cause: Cause, now: number): void {
    this.override = override;
    if (override === 'open') this.open(cause, now);
    else this.close(cause, now);
  }

  configure(settings: Settings): void {
    if (!isDeepStrictEqual(settings.slidingWindow, this.settings.slidingWindow)) {
      this.rules.window = createWindow(settings);
    }
    this.settings = settings;
    if (this.phase.incident) this.withProbing(this.phase.incident);
  }

  private issue(now: number, probe: boolean, generation = this.generation): Permit {
    return { generation, probe, issuedAt: now };
  }

  private count(
    permit: Permit,
    failed: boolean,
    slow: boolean,
    now: number,
    pushback?: Pushback,
  ): void {
    const { rules, settings } = this;
    rules.record(failed, slow, now, settings);
    if (pushback?.throttled) rules.debt?.throttled(permit.issuedAt, now);
    else rules.debt?.record(failed);
    const cause = rules.broken(settings);
    if (!cause || this.override) return;
    const incident = this.incidentAt(now);
    incident.probing?.failed(now, pushback);
    this.enter({ state: 'open', until: now + this.ownWait(now, incident), incident }, cause, now);
  }

  private probeSucceeded(phase: Exclude<Phase, { state: 'closed' }>, now: number): void {
    const { successThreshold: needed } = this.settings;
    const { probing } = phase.incident;
    const inThisPhase = phase.state === 'half-open' ? ++phase.successes : 0;
    const successes = probing?.succeeded(needed) ?? inThisPhase;
    const reason = `${successes === 1 ? 'a probe' : `${successes} probes`} succeeded`;
    if (successes >= needed) this.close({ trigger: 'probe', reason }, now);
    else if (probing?.wait(now) === 0) this.halfOpen({ trigger: 'probe', reason }, now);
  }

  private withProbing(incident: Incident): Incident {
    const adaptive = waitsAdaptively(this.settings);
    incident.probing = adaptive
      ? (incident.probing ?? new Probing(incident, this.lastProbing))
      : undefined;
    return incident;
  }

  private incidentAt(now: number): Incident {
    const { incident } = this.phaseAt(now);
    if (incident) return incident;
    const { streak: calls, streakStartedAt } = this.rules;
    const startedAt = calls > 0 ? streakStartedAt : now;
    return this.withProbing({ openedAt: now, startedAt, calls, refused: 0, reopenings: 0 });
  }

  /** Commits first and tells after, so that a listener may read or change the state. */
  private enter(to: Phase, { trigger, reason }: Cause, at: number): void {
    const from = this.phase;
    this.phase = to;
    this.generation++;
    const ordered = trigger === 'manual' || trigger === 'fleet';
    const probing = to.incident?.probing;
    if (probing && (ordered || from.state === 'closed')) probing.countsFrom = this.generation;
    this.listener.changed({ from, to, trigger, reason, at });
  }
}
