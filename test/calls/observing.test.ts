import { loop } from '../support/virtual-loop.js';
import fc from 'fast-check';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { Registry } from 'prom-client';
import { expect, test, vi } from 'vitest';
import { boot } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { lengthOf } from '../support/length.js';
import { Player, scenarios } from '../support/scenario.js';

// The documented differences, and how the scenarios keep clear of them:
// - Without a timeout, signal or bulkhead, nesting is inferred from shared errors and promises. So
//   no two calls share either, unless one is nested in the other.
// - `currentSignal()` is undefined where nothing can cancel a call. So no work asks for it.
// - A listener or a reader finds the end of a wait or a limit sooner. So the `half-opened` and
//   `unlimited` events are not compared.
// - An adaptive circuit measures lateness against the timeout. So none is given a distant one.
// - A job starts with more calls under a declared limit. So a limit is added only beside another.

const DECISIONS = ['opened', 'closed', 'limited'];
const CALL_EVENTS = ['refused', 'timeout', 'retry', 'wait', 'hedge', 'fallback'];

const BULKHEAD = { bulkhead: { maxConcurrent: 10_000 } };
const RATE_LIMIT = { rateLimit: { limit: 100_000, per: '1s' } };

const ADDITIONS = {
  'a bulkhead that never fills': { circuit: BULKHEAD, inBoth: RATE_LIMIT },
  'a rate limit that is never reached': { circuit: RATE_LIMIT, inBoth: BULKHEAD },
  'a timeout that never runs out': {
    circuit: { timeout: '1h' },
    suits: ({ options }) => !options.adaptive,
  },
  'a signal that never aborts': { call: () => ({ signal: new AbortController().signal }) },
  'a listener to every event': {
    prepare(registry) {
      for (const type of [...DECISIONS, ...CALL_EVENTS, 'half-opened', 'unlimited']) {
        registry.on(type, ({ circuit }) => registry.get(circuit).snapshot());
      }
    },
  },
  'the Prometheus module': {
    imports: () => [CircuitBreakerPrometheusModule.register({ registry: new Registry() })],
  },
  'a reader of snapshots': { afterStep: (circuit) => circuit.snapshot() },
};

const burst = (ends, takes, pause, stall?) => ({
  call: { shape: 'promise', takes, ends, options: {} },
  copies: 12,
  pause,
  stall,
});

/** Sequences that chance seldom finds. */
const RARE_SCENARIOS: any[] = [
  { options: {}, warmUp: 0, steps: [burst('clientTimeout', 900, 700, 240)] },
  { options: { timeout: 60 }, warmUp: 0, steps: [burst('streamedError', 130, 0)] },
  { options: { adaptive: true }, warmUp: 1100, steps: [burst('throttled', 3, 5)] },
];

/** An app that has the addition, and plays each scenario on a new circuit. */
async function appWith(addition) {
  const { registry } = await boot({}, { imports: addition.imports?.() });
  addition.prepare?.(registry);
  return (name, options) => {
    const circuit = registry.getOrCreate(name, {
      ...addition.inBoth,
      ...addition.circuit,
      ...options,
    });
    return { registry, player: new Player(circuit, addition.call) };
  };
}

/** Read from the history afterwards, so that the bare app needs no listener. */
async function transcriptOf({ registry, player }) {
  const transcript = player.transcript();
  const decisions = (await registry.history({ circuit: player.circuit.name }))
    .filter(({ type }) => DECISIONS.includes(type))
    .map(({ type, trigger }) => `${type} by ${trigger}`);
  return { ...transcript, decisions };
}

test.each(Object.keys(ADDITIONS))('%s changes no result, decision or count', async (name) => {
  const addition = ADDITIONS[name];
  const apps = [await appWith({ circuit: addition.inBoth }), await appWith(addition)];
  // The same jitter for both. Not sooner, since Nest draws its modules' ids from it.
  vi.spyOn(Math, 'random').mockReturnValue(0.5);
  const reached = new Set<string>();
  let runs = 0;

  const { suits = () => true } = addition;
  const suitable = scenarios.filter(suits);
  const property = fc.asyncProperty(suitable, async ({ options, warmUp, steps }: any) => {
    runs++;
    // Side by side, so that both meet the same clock and the same stalls.
    const [bare, observed] = apps.map((start) => start(`run ${runs}`, options));
    const players = [bare.player, observed.player];
    for (const player of players) await player.warmUp(warmUp);
    for (const [index, { call, copies, pause, stall }] of steps.entries()) {
      for (let copy = 0; copy < copies; copy++) {
        for (const player of players) void outcomeOf(player.call(`${index}.${copy}`, call));
      }
      await loop.run(pause);
      if (stall) await loop.stall(stall);
      addition.afterStep?.(observed.player.circuit);
    }
    await loop.run(6000);

    const expected = await transcriptOf(bare);
    expect(await transcriptOf(observed)).toEqual(expected);
    for (const decision of expected.decisions) reached.add(decision.split(' ')[0]);
    for (const [total, count] of Object.entries(expected.totals)) if (count) reached.add(total);
  });
  await fc.assert(property, {
    seed: Number(process.env.SEED ?? 20_261_227),
    numRuns: Number(process.env.RUNS ?? lengthOf({ short: 12, full: 40 })),
    examples: RARE_SCENARIOS.filter(suits).map((scenario) => [scenario]),
    unbiased: true,
    includeErrorInReport: true,
  });

  const wanted = ['opened', 'ignored', 'refused', 'timeouts', 'retries', 'fallbacks'];
  expect([...reached]).toEqual(expect.arrayContaining(wanted));
});
