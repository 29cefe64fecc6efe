import { boot, useFakeTime } from './app.js';

const IDLE = ['start', 'stop', 'created', 'acted'];

/** Moves a circuit as a fleet's decision does. */
export function follow({ breaker }, state, wait?, unconfirmed?) {
  const step = { open: 'open', closed: 'close', 'half-open': 'halfOpen' }[state];
  breaker[step]({ trigger: 'fleet', reason: 'agreed' }, performance.now(), wait, unconfirmed);
}

/** A circuit in fake time, in a fleet whose decisions come from the test. */
export async function inScriptedFleet(dep) {
  useFakeTime();
  const session = Object.fromEntries(IDLE.map((name) => [name, () => {}]));
  let host;
  const store = { formatVersion: 1, connect: (given) => ((host = given), session) };
  const circuit = (await boot({ store, circuits: { dep } })).registry.get('dep');
  return { circuit, follow: (state, wait?) => follow(host.circuits.get('dep').root, state, wait) };
}
