import { outcomeOf } from '../support/calls.js';

export const send = (circuit, cost?, options = {}) =>
  outcomeOf(circuit.execute(() => 'ok', { cost, ...options }));

export const usedIn = (circuit) => circuit.snapshot().quota.map(({ used }) => used);

/** The most that any span of `per` holds of `sent`, which is a list of `{ at, cost }`. */
export function fullestSpan(sent, per, amountOf = ({ cost }) => cost) {
  const from = (start) => sent.filter(({ at }) => at >= start && at < start + per);
  const sum = (calls) => calls.reduce((total, call) => total + amountOf(call), 0);
  return Math.max(0, ...sent.map(({ at }) => sum(from(at))));
}

/** Starts calls that can wait, and notes in `sent` when each of them runs. */
export function backlog(circuit, size, { cost = 1, sent = [] as any[], maxWait = '1h' } = {}) {
  const work = () => void sent.push({ at: performance.now(), cost });
  const calls = Array.from({ length: size }, () =>
    outcomeOf(circuit.execute(work, { cost, maxWait })),
  );
  return { sent, done: Promise.all(calls) };
}
