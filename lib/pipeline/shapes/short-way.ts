import type { CallSettings } from '../../options/schema.js';
import { nextSerial } from '../blame.js';
import { isClear } from '../compile.js';
import type { HeadStart, PipelineCircuit, Work } from '../contracts.js';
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

function plain(circuit: PipelineCircuit, options: CallSettings, work: Work): Promise<unknown> {
  const head = setOut(circuit, circuit.timed ? performance.now() : NaN, undefined);
  return run(work, head).then(
    (value) => arrive(circuit, options, work, head, false, value),
    (error: unknown) => arrive(circuit, options, work, head, true, error),
  );
}

function withTimeout(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
  timeoutMs: number,
): Promise<unknown> {
  const scope = new Scope(circuit);
  scope.needsContext = true;
  const head = setOut(circuit, performance.now(), scope);
  return new Promise((resolve) => {
    let late: PromiseCall | undefined;
    const timer = setTimeout(() => {
      if (!scope.running) return;
      late = takeOver(circuit, options, work, head);
      resolve(late.promise);
      head.attempt!.expire(timeoutMs);
    }, timeoutMs);
    const ended = (threw: boolean, value: unknown): void => {
      if (late) return late.ended(head.attempt!, threw, value);
      retire(timer);
      resolve(arrive(circuit, options, work, head, threw, value));
    };
    scope
      .enclose(() => run(work, head))
      .then(
        (value) => ended(false, value),
        (error: unknown) => ended(true, error),
      );
  });
}

function setOut(circuit: PipelineCircuit, now: number, scope: Scope | undefined): HeadStart {
  circuit.callStarted();
  circuit.budget.earn(circuit.settings.retryBudget);
  return {
    permit: circuit.breaker.admit(now)!,
    serial: nextSerial(),
    number: 1,
    scope,
    attempt: undefined,
  };
}

function run(work: Work, head: HeadStart): Promise<unknown> {
  try {
    return Promise.resolve(work.run(head));
  } catch (error) {
    return Promise.reject(error);
  }
}

/** Returns the value, or else a promise of what the pipeline makes of it. */
function arrive(
  circuit: PipelineCircuit,
  options: CallSettings,
  work: Work,
  head: HeadStart,
  threw: boolean,
  value: unknown,
): unknown {
  const outcome = judge(circuit, threw, value);
  if (threw || outcome === 'failure') {
    const call = takeOver(circuit, options, work, head);
    head.attempt!.end(threw, value, outcome);
    return call.promise;
  }
  const { permit, scope } = head;
  scope?.end();
  const durationMs = circuit.timed ? circuit.runtime.stalls.timeAwakeSince(permit.issuedAt) : NaN;
  circuit.settle(permit, outcome, durationMs, undefined);
  circuit.callEnded();
  return value;
}

function takeOver(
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
