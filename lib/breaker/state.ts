/** Closed lets calls through, open refuses them, and half-open lets a few probes through. */
export type CircuitState = 'closed' | 'open' | 'half-open';

/** What changed a circuit's state: a rule, a probe, time, a person or the fleet. */
export type CircuitTrigger =
  | 'failures-in-a-row'
  | 'failure-rate'
  | 'slow-call-rate'
  | 'unanswered'
  | 'probe'
  | 'wait'
  | 'manual'
  | 'fleet';

/** Whether a person or the fleet made a change, and not the circuit's own calls. */
export const isOrder = (trigger: CircuitTrigger): boolean =>
  trigger === 'manual' || trigger === 'fleet';

/** What put a limit on an adaptive circuit: late answers, quick errors or 429s. */
export type LimitTrigger = 'lateness' | 'shedding' | 'throttling';

/** Read only where the time matters, since that would be a quarter of the cost of a healthy call. */
export type Clock = () => number;

export type Override = 'open' | 'closed';

export interface Cause {
  readonly trigger: CircuitTrigger;
  readonly reason: string;
  /**
   * An operator's action, on this instance or on another. Ask this and not the trigger, which is
   * `'fleet'` both for an action from elsewhere and for the fleet's own decisions.
   */
  readonly byOperator?: boolean;
}

/** One outage, from the opening until the circuit closes. */
export interface Incident {
  readonly openedAt: number;
  /** The first of the run of failures that led to the opening. */
  readonly startedAt: number;
  /** Calls since `startedAt`, refused ones too. */
  calls: number;
  refused: number;
  reopenings: number;
  /** No recent call of its own has failed, so while half-open it admits every call as a probe. */
  unconfirmed?: boolean;
  /** Whether only a job's calls have failed, so that live calls still go, as its probes. */
  sparesLiveCalls?: boolean;
}

export type Phase =
  | { readonly state: 'closed'; readonly incident?: undefined }
  | { readonly state: 'open'; readonly until: number; readonly incident: Incident }
  | {
      readonly state: 'half-open';
      probes: BreakerPermit[];
      successes: number;
      readonly incident: Incident;
    };

export interface Transition extends Cause {
  readonly from: Phase;
  readonly to: Phase;
  readonly at: number;
}

/** The right to make one call. It decides only in the generation that issued it. */
export interface BreakerPermit {
  readonly generation: number;
  readonly probe: boolean;
  readonly issuedAt: number;
  /** Its number in the order of sending, since the circuit last closed. 0 until it is sent. */
  position: number;
  /** Whether its call can wait. */
  background: boolean;
}

/** A call that has ended, as the rules see it. */
export interface CountedCall {
  readonly permit: BreakerPermit;
  readonly failed: boolean;
  readonly slow: boolean;
  readonly error: unknown;
}
