import fc from 'fast-check';
import { expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, succeed } from '../support/calls.js';

const WAIT = 100;
const PROBE_TIMEOUT = 250;

/** The contract, restated as plainly as it can be. */
class Model {
  state = 'closed';
  override?: string;
  era = 0;
  run = 0;
  until = 0;
  probes: any[] = [];
  now = 0;

  constructor(readonly options) {}

  enter(state) {
    Object.assign(this, { state, era: this.era + 1, run: 0, probes: [], until: this.now + WAIT });
  }

  tick(ms) {
    this.now += ms;
    this.probes = this.probes.filter((probe) => this.now < probe.at + PROBE_TIMEOUT);
    if (this.state === 'open' && !this.override && this.now >= this.until) this.enter('half-open');
  }

  admit() {
    const call = { era: this.era, at: this.now };
    if (this.state === 'closed') return call;
    if (this.state === 'open' || this.probes.length >= this.options.halfOpenMaxCalls) return null;
    this.probes.push(call);
    return call;
  }

  settle(call, outcome) {
    this.probes = this.probes.filter((probe) => probe !== call);
    if (call.era !== this.era || outcome === 'ignored' || this.override) return;
    if (this.state === 'closed') {
      this.run = outcome === 'failure' ? this.run + 1 : 0;
      if (this.run >= this.options.failureThreshold) this.enter('open');
    } else if (outcome === 'failure') this.enter('open');
    else if (++this.run >= this.options.successThreshold) this.enter('closed');
  }

  act(action) {
    if (action === 'trip' && this.override) return;
    this.override = { forceOpen: 'open', forceClosed: 'closed' }[action];
    this.enter(action === 'trip' || action === 'forceOpen' ? 'open' : 'closed');
  }
}

const small = fc.integer({ min: 1, max: 3 });
const step = fc.oneof(
  { weight: 8, arbitrary: fc.constant({ admit: true }) },
  {
    weight: 7,
    arbitrary: fc.record({
      pick: fc.nat(),
      outcome: fc.constantFrom('success', 'failure', 'ignored'),
    }),
  },
  { weight: 4, arbitrary: fc.record({ ms: fc.constantFrom(1, 50, 99, 100, 250) }) },
  {
    weight: 1,
    arbitrary: fc.record({
      action: fc.constantFrom('trip', 'trip', 'reset', 'reset', 'forceOpen', 'forceClosed'),
    }),
  },
);

test('any interleaving of calls, time and manual control follows the model, and can recover', async () => {
  const { registry } = await circuitWith();
  const rules = fc.record({
    failureThreshold: small,
    halfOpenMaxCalls: small,
    successThreshold: small,
  });
  const seen = new Set();
  let runs = 0;

  const property = fc.asyncProperty(
    rules,
    fc.array(step, { maxLength: 80, size: 'max' }),
    async (options, steps: any[]) => {
      const model = new Model(options);
      const circuit = registry.getOrCreate(`run ${runs++}`, {
        ...options,
        openDuration: WAIT,
        probeTimeout: PROBE_TIMEOUT,
        classifyResult: (outcome) => outcome,
      });
      const running: any[] = [];
      for (const { admit, pick, outcome, ms, action } of steps) {
        if (admit) {
          const [real, expected] = [begin(circuit), model.admit()];
          expect(real.started).toBe(expected !== null);
          if (expected) running.push({ real, expected });
        } else if (ms) {
          model.tick(ms);
          await tick(ms);
        } else if (action) {
          model.act(action);
          circuit[action]();
        } else if (running.length > 0) {
          const [{ real, expected }] = running.splice(pick % running.length, 1);
          seen.add(`${expected.era === model.era ? 'current' : 'stale'} in ${model.state}`);
          model.settle(expected, outcome);
          expect(await real.succeed(outcome)).toBe(outcome);
        }
        expect(circuit.state).toBe(model.state);
      }
      await tick(PROBE_TIMEOUT);
      await succeed(circuit, options.successThreshold);
      expect(circuit.state).toBe(model.override ?? 'closed');
    },
  );

  await fc.assert(property, { seed: 20_261_225, numRuns: 300 });
  expect(seen.size).toBe(5);
});
