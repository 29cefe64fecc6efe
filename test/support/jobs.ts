// A job on an adaptive circuit in fake time, against a dependency that answers as the test says.
import { onTestFinished } from 'vitest';
import { NEVER_OPENS } from './adaptive.js';
import { tick } from './app.js';
import { begin, circuitWith, outcomeOf, sleep } from './calls.js';
import { httpError } from './load.js';

export const CAN_WAIT = { maxWait: '1h' };

/** How the dependency answers: it succeeds after `ms`, unless there is a `status`. */
interface Answer {
  ms: number;
  status?: number | false;
  retryAfter?: number;
}

/** A call as it arrives. `number` counts from 1, and `load` includes the call. */
interface Arrival {
  at: number;
  number: number;
  load: number;
}

export const errorOf = ({ status, retryAfter }: Omit<Answer, 'ms'>) =>
  httpError(status, retryAfter ? { 'retry-after': String(retryAfter) } : {});

export async function jobAgainst(answer: (call: Arrival) => Answer, options: object = NEVER_OPENS) {
  const made = await circuitWith({ adaptive: true, timeout: '1h', ...options });
  const { circuit, events } = made;
  // The app has been up for a while, so that no time is counted from zero by chance.
  await tick(60_000);
  const start = performance.now();
  const now = () => performance.now() - start;
  const dep = { answer, load: 0, calls: [] as (Arrival & Answer)[] };
  let wanted = 0;
  let working = 0;
  onTestFinished(() => void (wanted = 0));

  async function work() {
    const arrival = { at: now(), number: dep.calls.length + 1, load: ++dep.load };
    const given = dep.answer(arrival);
    dep.calls.push({ ...arrival, ...given });
    await (given.ms === Infinity ? new Promise(() => {}) : sleep(given.ms));
    dep.load--;
    if (given.status) throw errorOf(given);
  }

  async function worker() {
    // oxlint-disable-next-line no-unmodified-loop-condition -- `run` sets it
    for (working++; working <= wanted;) await outcomeOf(circuit.execute(work, CAN_WAIT));
    working--;
  }

  /** Has so many workers make one call after another for `ms`. Gives the calls that were sent. */
  async function run(workers, ms) {
    const before = dep.calls.length;
    wanted = workers;
    for (let i = working; i < workers; i++) void worker();
    await tick(ms);
    return dep.calls.slice(before);
  }

  /** How many calls of a large burst go at once. The burst is then called off. */
  async function room() {
    const caller = new AbortController();
    const options = { ...CAN_WAIT, signal: caller.signal };
    const burst = Array.from({ length: 100 }, () => begin(circuit, options));
    const count = burst.filter(({ started }) => started).length;
    caller.abort();
    await tick();
    return count;
  }

  const eventsOf = (wantedType) => events.filter(({ type }) => type === wantedType);
  const limit = () => circuit.snapshot().limit;
  return { ...made, dep, now, work, run, room, eventsOf, limit };
}

export const peakOf = (calls) => Math.max(...calls.map(({ load }) => load));
export const servedOf = (calls) => calls.filter(({ status }) => !status).length;
export const gapsOf = (calls) => calls.slice(1).map(({ at }, i) => at - calls[i].at);
