import { type Answer, Limits } from '../../breaker/adaptive/limits.js';
import type { Pushback } from '../../breaker/adaptive/probing.js';
import type { LimitTrigger, Transition } from '../../breaker/state.js';
import { isThrottling } from '../../classify/classify.js';
import { retryAfterOf } from '../../classify/retry-hints.js';
import { CallTimeoutError } from '../../errors.js';
import type { Outcome } from '../../options/options.js';
import type { Attempt, Limit, Limiter, PipelineCircuit, Refusal } from '../contracts.js';
import { Spell } from './spell.js';

/** No attempt ends when a limit lifts for calls that hang, so waiting calls look now and then. */
const ASK_AGAIN_MS = 1000;

/** For this many calls after a failure, even those with no timeout are watched. */
const WATCHED_CALLS = 1000;

/** Other limits are told only once they refuse a call, which after most closings they never do. */
const isRejection = (trigger?: LimitTrigger): boolean =>
  trigger === 'shedding' || trigger === 'throttling';

function answerOf(outcome: Outcome, error: unknown): Answer {
  if (outcome !== 'failure') return outcome;
  if (error instanceof CallTimeoutError) return 'timeout';
  return isThrottling(error) ? 'throttled' : 'failure';
}

/** Keeps a closed circuit's calls within its `Limits`, and tells when they come on and lift. */
export class Adaptive implements Limiter {
  private readonly limits = new Limits();
  private spell?: Spell;
  private toWatch = WATCHED_CALLS;

  constructor(private readonly circuit: PipelineCircuit) {}

  get resting(): boolean {
    return this.toWatch === 0;
  }

  get limiting(): boolean {
    return this.circuit.settings.enforce && this.limit() !== undefined;
  }

  queuesFor(ms: number): boolean {
    return this.limits.queuesFor(ms, performance.now());
  }

  limit(): Limit | undefined {
    if (this.spell) this.review(performance.now());
    return this.spell?.limit;
  }

  /** Hears of every failure, also of a call that passed it by, and reads it for the breaker. */
  failed(failure: unknown, sentAt: number, inFlight: number): Pushback {
    if (this.resting) this.limits.traffic.resume(inFlight);
    this.toWatch = WATCHED_CALLS;
    const throttled = this.limits.dealsWith(sentAt) || isThrottling(failure);
    return { throttled, retryAfterMs: retryAfterOf(failure) };
  }

  acquire(attempt: Attempt, now: number): Refusal | undefined {
    const { circuit } = this;
    if (!circuit.breaker.closed || circuit.breaker.override) return undefined;
    const { enclosing, options } = attempt.call;
    // Refusing it would waste the call that made it, whose place it shares.
    const nested = !!enclosing?.nearest((scope) => scope.running && scope.circuit === circuit);
    if (this.limits.trigger) this.review(now);
    const wait = this.limits.wait(now, nested, circuit.runtime.stalls);
    if (wait > 0) return this.refuse(wait, now);
    const timeout = options.timeout ?? circuit.settings.timeout;
    attempt.ticket = this.limits.send(now, timeout || Infinity);
    if (this.limits.trigger) attempt.scope.needsContext = true;
    else if (this.toWatch > 0 && !timeout) this.toWatch--;
    return undefined;
  }

  /** The length of a stream says nothing of a queue, so its first item ends it here. */
  answered(attempt: Attempt): void {
    this.settle(attempt, 'success');
  }

  settle(attempt: Attempt, outcome: Outcome): void {
    const { ticket, error } = attempt;
    if (!ticket) return;
    attempt.ticket = undefined;
    if (!this.circuit.settings.adaptive) return;
    const answer = answerOf(outcome, error);
    const now = performance.now();
    const ms = now - ticket.sentAt - this.circuit.runtime.stalls.between(ticket.sentAt, now);
    this.limits.settle(ticket, answer, ms, now, answer === 'throttled' ? retryAfterOf(error) : 0);
    if (this.spell) this.review(now);
    else if (isRejection(this.limits.trigger) && this.circuit.breaker.closed) this.begin(now);
  }

  changed({ to, trigger, at }: Transition): void {
    if (to.state !== 'closed') return this.end('the circuit opened', at);
    if (trigger !== 'manual') return this.restart(at);
    this.limits.clear();
    this.end('it was lifted by hand', at);
  }

  configure(): void {
    if (!this.circuit.settings.adaptive) this.end('adaptive was switched off', performance.now());
  }

  private restart(now: number): void {
    this.toWatch = WATCHED_CALLS;
    this.limits.restart(now);
  }

  private refuse(wait: number, now: number): Refusal | undefined {
    const spell = this.spell ?? this.begin(now);
    spell.refused++;
    if (!this.circuit.settings.enforce) return undefined;
    if (wait === Infinity) return { reason: 'adaptive', askAgainMs: ASK_AGAIN_MS };
    return { reason: 'adaptive', retryAfterMs: Math.ceil(wait) };
  }

  private review(now: number): void {
    this.limits.expire(now);
    if (!this.limits.trigger) this.end('the limit is of no more use', now);
  }

  private begin(now: number): Spell {
    this.toWatch = WATCHED_CALLS;
    const spell = (this.spell = new Spell(this.limits, now));
    this.circuit.report(spell.beginning());
    return spell;
  }

  private end(reason: string, now: number): void {
    const { spell } = this;
    this.spell = undefined;
    if (spell) this.circuit.report(spell.ending(reason, now));
  }
}
