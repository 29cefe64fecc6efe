import { isDeepStrictEqual } from 'node:util';
import type { Outcome } from '../options/options.js';
import type { Settings } from '../options/settings.js';
import { openDuration } from './open-duration.js';
import type { Cause, Incident, Override, Permit, Phase, Transition } from './state.js';
import { brokenRule } from './trip-rules.js';
import { createWindow, type Window } from './window.js';

const CLOSED: Phase = { state: 'closed' };
const NO_GENERATION = -1;

/** The state machine. It holds no timer and reads no clock: time moves on when it is asked. */
export class Breaker {
  override?: Override;
  window: Window;
  private phase = CLOSED;
  private generation = 0;
  private streak = 0;
  private streakStartedAt = 0;

  constructor(
    private settings: Settings,
    private readonly listener: { changed(transition: Transition): void },
  ) {
    this.window = createWindow(settings);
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
      const { probeTimeout, halfOpenMaxCalls } = this.settings;
      phase.probes = phase.probes.filter((probe) => now < probe.issuedAt + probeTimeout);
      if (phase.probes.length < halfOpenMaxCalls) {
        const probe = this.issue(now, true);
        phase.probes.push(probe);
        return probe;
      }
    }
    return this.enforcing ? undefined : this.issue(now, false, NO_GENERATION);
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

  settle(permit: Permit, outcome: Outcome, slow: boolean, now: number): void {
    if (permit.settled) return;
    permit.settled = true;
    if (!this.isCurrent(permit)) return;

    const { phase } = this;
    if (phase.state !== 'half-open') {
      if (outcome !== 'ignored') this.count(outcome === 'failure', slow, now);
      return;
    }
    phase.probes = phase.probes.filter((probe) => probe !== permit);
    if (outcome === 'ignored') return;
    if (outcome === 'failure' || slow) {
      const reason = outcome === 'failure' ? 'a probe failed' : 'a probe was slow';
      this.open({ trigger: 'probe', reason }, now);
    } else if (permit.probe && ++phase.successes >= this.settings.successThreshold) {
      const reason = phase.successes === 1 ? 'a probe' : `${phase.successes} probes`;
      this.close({ trigger: 'probe', reason: `${reason} succeeded` }, now);
    }
  }

  /** Opens for `wait`, or else for the configured duration. An override stands in its way. */
  open(cause: Cause, now: number, wait?: number): void {
    const incident = this.incidentAt(now);
    if (this.override === 'closed') return;
    if (this.phase.state === 'half-open') incident.reopenings++;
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
    this.streak = 0;
    this.window = createWindow(this.settings);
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
      this.window = createWindow(settings);
    }
    this.settings = settings;
  }

  private issue(now: number, probe: boolean, generation = this.generation): Permit {
    return { generation, probe, issuedAt: now, settled: false };
  }

  private count(failed: boolean, slow: boolean, now: number): void {
    if (!failed) this.streak = 0;
    else if (this.streak++ === 0) this.streakStartedAt = now;
    this.window.record(failed, slow, now);
    const cause = brokenRule(this.settings, this.streak, this.window);
    if (cause) this.open(cause, now);
  }

  private incidentAt(now: number): Incident {
    const { incident } = this.phaseAt(now);
    if (incident) return incident;
    const startedAt = this.streak > 0 ? this.streakStartedAt : now;
    return { openedAt: now, startedAt, calls: this.streak, refused: 0, reopenings: 0 };
  }

  /** Commits first and tells after, so that a listener may read or change the state. */
  private enter(to: Phase, { trigger, reason }: Cause, at: number): void {
    const from = this.phase;
    this.phase = to;
    this.generation++;
    this.listener.changed({ from, to, trigger, reason, at });
  }
}
