// An error that no rule knows may be a bug, a 404 in a plain Error, or an outage.
import { describe, expect, test } from 'vitest';
import { adaptiveCircuit, expectWithin, failuresToOpen, limitEvents } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, sleep, succeed } from '../support/calls.js';
import { load, server, unavailable } from '../support/load.js';

const bug = new TypeError('x is not a function');

describe('errors that no rule knows', () => {
  test.each([bug, new Error('Request failed: 404'), 'a text'])(
    'open the circuit after ten in a row, where the past is clean: %s',
    async (error) => {
      const { circuit, events } = await circuitWith();
      await succeed(circuit, 50);
      expect(await failuresToOpen(circuit, error)).toBe(10);
      expect(events).toMatchObject([{ type: 'opened', reason: '10 failures in a row' }]);
    },
  );

  test('do not open it while some calls succeed', async () => {
    const { play, events } = await adaptiveCircuit();
    await play('xxxxxxxxx.'.repeat(20), 10, bug);
    expect(events).toEqual([]);
  });

  test('need a longer run where they are usual, until a reset', async () => {
    const { circuit, play } = await adaptiveCircuit();
    await play('xxxxx.'.repeat(30), 10, bug);
    expectWithin(await failuresToOpen(circuit, bug), 20, 100);
    circuit.reset();
    expect(await failuresToOpen(circuit, bug)).toBe(10);
  });

  test("do not open it as one caller's burst", async () => {
    const { circuit, send } = await adaptiveCircuit();
    await succeed(circuit, 50);
    const burst = send(40);
    await tick(5);
    for (const call of burst) await call.fail(bug);
    expect(await succeed(circuit)).toBe('ok');
  });

  test('open it when nothing succeeds, also while many calls overlap', async () => {
    const { circuit } = await circuitWith();
    const broken = () => sleep(200).then(() => Promise.reject(bug));
    expect(await load(() => circuit.execute(broken), 50, 5)).toHaveProperty('CIRCUIT_OPEN');
  });

  test.each([
    ['is ended by one success', bug, 'closed'],
    ['needs more once a probe has met a known failure', unavailable, 'half-open'],
  ])('begin an outage that %s', async (_, ofProbe, state) => {
    const { circuit, play } = await adaptiveCircuit();
    await fail(circuit, 10, bug);
    await play('x.', 1000, ofProbe);
    expect(circuit.state).toBe(state);
  });

  test('leave no limit behind when that outage ends', async () => {
    const { circuit, play, send } = await adaptiveCircuit();
    await fail(circuit, 10, bug);
    await play('.', 1000);
    expect(send(50)).toHaveLength(50);
  });

  test.each([
    ['start no limit on live calls, even if they follow the load', () => bug, false],
    ['differ in that from known failures', (error) => error, true],
  ])('%s', async (_, shownAs, isLimited) => {
    const { circuit, events } = await circuitWith();
    const { work } = server({ workers: 5, queue: 0, serviceMs: 200 });
    const call = () => circuit.execute(() => work().catch((e) => Promise.reject(shownAs(e))));
    const counts = await load(call, 50, 10);
    expect(['THROTTLED' in counts, limitEvents(events).length > 0]).toEqual([isLimited, isLimited]);
  });

  test('count as any failure does under a classic rule', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 3, openDuration: '1s' });
    expect(await failuresToOpen(circuit, bug)).toBe(3);
    await tick(1000);
    await begin(circuit).succeed();
    expect(circuit.state).toBe('half-open');
  });
});
