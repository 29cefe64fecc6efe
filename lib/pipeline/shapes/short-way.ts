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
  const issuedAt = circuit.timed ? performance.now() : NaN;
  const generation = setOut(circuit);
  const serial = nextSerial();
  const failed = (value: unknown, threw = true, outcome?: Outcome): Promise<unknown> => {
    const call = handOver(circuit, options, work, { generation, issuedAt, serial });
    call.headStart!.attempt!.end(threw, value, outcome);
    return call.promise;
  };
  return launch(work, WITHOUT_SCOPE).then((value) => {
    const outcome = judge(circuit, false, value);
    if (outcome !== 'success') return failed(value, false, outcome);
    circuit.succeeded(generation, issuedAt);
    circuit.callEnded();
    return value;
  }, failed);
}

function withTimeout(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
  timeoutMs: number,
): Promise<unknown> {
  const issuedAt = performance.now();
  const generation = setOut(circuit);
  const serial = nextSerial();
  const scope = new Scope(circuit);
  scope.needsContext = true;
  let call: PromiseCall | undefined;
  return new Promise((resolve) => {
    const takenOver = (): Attempt => {
      if (!call) {
        retire(timer);
        call = handOver(circuit, options, work, { generation, issuedAt, serial, scope });
        resolve(call.promise);
      }
      return call.headStart!.attempt!;
    };
    const timer = setTimeout(() => scope.running && takenOver().expire(timeoutMs), timeoutMs);
    scope.enclose(launch, work, { number: 1, scope }).then(
      (value) => {
        if (call) return call.ended(takenOver(), false, value);
        const outcome = judge(circuit, false, value);
        if (outcome !== 'success') return takenOver().end(false, value, outcome);
        retire(timer);
        scope.end();
        circuit.succeeded(generation, issuedAt);
        circuit.callEnded();
        resolve(value);
      },
      (error: unknown) => takenOver().end(true, error),
    );
  });
}

/** Returns the breaker's generation, which is all that a closed circuit's permit says. */
function setOut(circuit: PipelineCircuit): number {
  circuit.callStarted();
  circuit.budget.earn(circuit.settings.retryBudget);
  return circuit.breaker.generation;
}

function launch(work: Work, facts: AttemptFacts): Promise<unknown> {
  try {
    return Promise.resolve(work.run(facts));
  } catch (error) {
    return Promise.reject(error);
  }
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
