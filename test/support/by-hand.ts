// An adaptive circuit whose calls are sent and answered one by one, so that its sums can be followed.
import { vi } from 'vitest';
import { begin, circuitWith, outcomeOf } from './calls.js';

/** Unless told otherwise it never opens, which leaves its limits to be seen. */
export async function byHand(options = {}) {
  const made = await circuitWith({ adaptive: true, failureThreshold: 10_000, ...options });
  const { circuit, events } = made;
  const pass = (ms) => void vi.advanceTimersByTime(ms);
  /** Offers calls, and returns those that were let through. */
  const send = (count = 1, call?) =>
    Array.from({ length: count }, () => begin(circuit, call)).filter(({ started }) => started);
  /** Offers calls together, which succeed after `ms`. Returns how many were let through. */
  async function round(count, ms) {
    const calls = send(count);
    pass(ms);
    for (const call of calls) await call.succeed();
    return calls.length;
  }
  /** Makes a call every `gap` ms, which ends at once: `.` succeeds, and `x` fails with `error`. */
  async function play(pattern, gap, error?) {
    let outcome;
    for (const mark of pattern) {
      pass(gap);
      outcome = await outcomeOf(
        circuit.execute(() => (mark === 'x' ? Promise.reject(error) : 'ok')),
      );
    }
    return outcome;
  }
  const limit = () => circuit.snapshot().limit;
  const triggers = () =>
    events.filter(({ type }) => type === 'limited').map(({ trigger }) => trigger);
  return { ...made, pass, send, round, play, limit, triggers };
}

/** To the three digits that a snapshot shows. */
export const shown = (value) => Number(value.toPrecision(3));
