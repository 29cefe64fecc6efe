import type { Permit } from '../../breaker/state.js';
import type { CallSettings } from '../../options/schema.js';
import { nextSerial } from '../blame.js';
import { isClear } from '../compile.js';
import type { Attempt, HeadStart, PipelineCircuit, Work } from '../contracts.js';
import { Scope } from '../scope.js';
import { retire } from '../timers.js';
import { judge } from '../verdict.js';
import { PromiseCall } from './promise.js';

/**
 * Calls work that gives a promise. Where no policy has anything to do before the answer, the work
 * gets a head start, and the pipeline takes over only if that is anything but a timely success.
 */
export function callPromise(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
): Promise<unknown> {
  const timeout = options.timeout ?? circuit.settings.timeout;
  if (circuit.breaker.closed && isClear(circuit, options, timeout) && !Scope.current()) {
    const first = new FirstAttempt(circuit, options, work, timeout);
    return timeout ? first.runWithin(timeout) : first.run();
  }
  const call = new PromiseCall(circuit, options, work);
  call.start();
  return call.promise;
}

class FirstAttempt implements HeadStart {
  readonly permit: Permit;
  readonly serial: number;
  readonly scope: Scope | undefined;
  attempt?: Attempt;
  private call?: PromiseCall;

  constructor(
    private readonly circuit: PipelineCircuit,
    private readonly options: CallSettings,
    private readonly work: Work,
    timeout: CallSettings['timeout'],
  ) {
    this.permit = circuit.breaker.admit(timeout || circuit.timed ? performance.now() : NaN)!;
    this.serial = nextSerial();
    this.scope = timeout ? new Scope(circuit) : undefined;
    circuit.callStarted();
    circuit.budget.earn(circuit.settings.retryBudget);
  }

  get number(): number {
    return 1;
  }

  run(): Promise<unknown> {
    return this.launch().then(
      (value) => this.ended(false, value),
      (error: unknown) => this.ended(true, error),
    );
  }

  runWithin(timeoutMs: number): Promise<unknown> {
    const scope = this.scope!;
    scope.needsContext = true;
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        if (!scope.running) return;
        resolve(this.handOver());
        this.attempt!.expire(timeoutMs);
      }, timeoutMs);
      const ended = (value: unknown, threw = false): void => {
        if (this.call) return this.call.ended(this.attempt!, threw, value);
        retire(timer);
        resolve(this.ended(threw, value));
      };
      scope.enclose(() => this.launch()).then(ended, (error: unknown) => ended(error, true));
    });
  }

  private launch(): Promise<unknown> {
    try {
      return Promise.resolve(this.work.run(this));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Returns the value, or else a promise of what the pipeline makes of it. */
  private ended(threw: boolean, value: unknown): unknown {
    const { circuit, permit } = this;
    const outcome = judge(circuit, threw, value);
    if (threw || outcome === 'failure') {
      const answer = this.handOver();
      this.attempt!.end(threw, value, outcome);
      return answer;
    }
    this.scope?.end();
    const durationMs = circuit.timed ? circuit.runtime.stalls.timeAwakeSince(permit.issuedAt) : NaN;
    circuit.settle(permit, outcome, durationMs, undefined);
    circuit.callEnded();
    return value;
  }

  private handOver(): Promise<unknown> {
    const call = (this.call = new PromiseCall(this.circuit, this.options, this.work));
    call.headStart = this;
    call.start();
    this.circuit.callEnded();
    return call.promise;
  }
}
