import type { Permit } from '../../breaker/state.js';
import type { Outcome } from '../../options/options.js';
import type { CallSettings } from '../../options/schema.js';
import { nextSerial } from '../blame.js';
import { isClear } from '../compile.js';
import type { Attempt, AttemptFacts, HeadStart, PipelineCircuit, Work } from '../contracts.js';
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
    return timeout ? withTimeout(circuit, options, work, timeout) : plain(circuit, options, work);
  }
  const call = new PromiseCall(circuit, options, work);
  call.start();
  return call.promise;
}

const WITHOUT_SCOPE: AttemptFacts = { number: 1, scope: undefined };

function plain(circuit: PipelineCircuit, options: CallSettings, work: Work): Promise<unknown> {
  const permit = setOut(circuit, circuit.timed ? performance.now() : NaN);
  const serial = nextSerial();
  const failed = (value: unknown, threw = true, outcome?: Outcome): Promise<unknown> => {
    const call = handOver(circuit, options, work, { permit, serial });
    call.headStart!.attempt!.end(threw, value, outcome);
    return call.promise;
  };
  return launch(work, WITHOUT_SCOPE).then((value) => {
    const outcome = judge(circuit, false, value);
    if (outcome === 'failure') return failed(value, false, outcome);
    count(circuit, permit, outcome);
    return value;
  }, failed);
}

function withTimeout(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
  timeoutMs: number,
): Promise<unknown> {
  const permit = setOut(circuit, performance.now());
  const serial = nextSerial();
  const scope = new Scope(circuit);
  scope.needsContext = true;
  let call: PromiseCall | undefined;
  return new Promise((resolve) => {
    const takenOver = (): Attempt => {
      if (!call) {
        retire(timer);
        call = handOver(circuit, options, work, { permit, serial, scope });
        resolve(call.promise);
      }
      return call.headStart!.attempt!;
    };
    const timer = setTimeout(() => scope.running && takenOver().expire(timeoutMs), timeoutMs);
    scope.enclose(launch, work, { number: 1, scope }).then(
      (value) => {
        if (call) return call.ended(takenOver(), false, value);
        const outcome = judge(circuit, false, value);
        if (outcome === 'failure') return takenOver().end(false, value, outcome);
        retire(timer);
        scope.end();
        count(circuit, permit, outcome);
        resolve(value);
      },
      (error: unknown) => takenOver().end(true, error),
    );
  });
}

function setOut(circuit: PipelineCircuit, now: number): Permit {
  circuit.callStarted();
  circuit.budget.earn(circuit.settings.retryBudget);
  return circuit.breaker.admit(now)!;
}

function launch(work: Work, facts: AttemptFacts): Promise<unknown> {
  try {
    return Promise.resolve(work.run(facts));
  } catch (error) {
    return Promise.reject(error);
  }
}

function count(circuit: PipelineCircuit, permit: Permit, outcome: Outcome): void {
  const durationMs = circuit.timed ? circuit.runtime.stalls.timeAwakeSince(permit.issuedAt) : NaN;
  circuit.settle(permit, outcome, durationMs, undefined);
  circuit.callEnded();
}

function handOver(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
  head: HeadStart,
): PromiseCall {
  const call = new PromiseCall(circuit, options, work);
  call.headStart = head;
  call.start();
  circuit.callEnded();
  return call;
}
