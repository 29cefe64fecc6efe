import { vi } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { boot, tick, useFakeTime } from './app.js';

export const boom = new Error('boom');

/** What a call ends with, be it a value or an error. */
export const outcomeOf = (call): Promise<any> =>
  call.then(
    (value) => value,
    (error) => error,
  );

export const sleep = (ms, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));
export const never = () => new Promise(() => {});

export function deferred() {
  const handle: any = {};
  handle.promise = new Promise((resolve, reject) => Object.assign(handle, { resolve, reject }));
  return handle;
}

async function repeat(times, call) {
  let last;
  for (let i = 0; i < times; i++) last = await outcomeOf(call());
  return last;
}

export const succeed = (circuit, times = 1) => repeat(times, () => circuit.execute(() => 'ok'));
export const fail = (circuit, times = 1, error: unknown = boom) =>
  repeat(times, () => circuit.execute(() => Promise.reject(error)));

/** Starts a call that ends when told to. */
export function begin(circuit, options?) {
  const work = deferred();
  const call: any = { started: false };
  const run = (context) => {
    Object.assign(call, { started: true, context });
    return work.promise;
  };
  call.outcome = outcomeOf(circuit.execute(run, options));
  call.succeed = (value = 'ok') => (work.resolve(value), call.outcome);
  call.fail = (error = boom) => (work.reject(error), call.outcome);
  return call;
}

/** One circuit, named `dep`, in fake time. */
export async function circuitWith(options = {}) {
  useFakeTime();
  const { registry, logs, app } = await boot({ circuits: { dep: options } });
  logs.length = 0;
  // Jitter and the order of waiters are then the same in every run.
  if (!vi.isMockFunction(Math.random)) vi.spyOn(Math, 'random').mockImplementation(seeded(1));
  const events: any[] = [];
  registry.events$.subscribe((event) => events.push(event));
  return { circuit: registry.get('dep'), registry, logs, events, app };
}

/** Runs fake time far ahead, and gives what the call has ended with and how long it took. */
export async function timed(call): Promise<[any, number]> {
  const start = performance.now();
  let ending: [any, number] = ['not ended', Infinity];
  void outcomeOf(call).then((outcome) => (ending = [outcome, performance.now() - start]));
  await tick(200_000);
  return ending;
}
