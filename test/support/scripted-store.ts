import { boot, useFakeTime } from './app.js';

const IDLE = ['start', 'stop', 'created', 'acted', 'openedAt'];

/** A circuit in fake time, in a fleet whose decisions come from the test. */
export async function inScriptedFleet(dep) {
  useFakeTime();
  const session = Object.fromEntries(IDLE.map((name) => [name, () => {}]));
  let host;
  const store = { formatVersion: 1, connect: (given) => ((host = given), session) };
  const circuit = (await boot({ store, circuits: { dep } })).registry.get('dep');
  const follow = (state, wait?) => host.circuits.get('dep').view().follow(state, 'agreed', wait);
  return { circuit, follow };
}
