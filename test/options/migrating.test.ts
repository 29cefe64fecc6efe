// Plays the translations in docs/migrating.md, as the page has them, beside the real libraries.
import { readFileSync } from 'node:fs';
import { runInThisContext } from 'node:vm';
import * as cockatiel from 'cockatiel';
import Opossum from 'opossum';
import { describe, expect, it, onTestFinished } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { tick } from '../support/app.js';
import { boom, circuitWith, never, outcomeOf, sleep } from '../support/calls.js';

const page = readFileSync(new URL('../../docs/migrating.md', import.meta.url), 'utf8');

function fromPage(name) {
  const [, literal] = new RegExp(`const ${name}: CircuitOptions = (\\{[^]*?\\n\\});`).exec(page)!;
  return runInThisContext(`(${literal})`);
}

const notFound = Object.assign(new Error('Not Found'), { response: { status: 404 } });

/** What the dependency does with a call, by its mark in a script. */
const BEHAVIOUR = {
  '.': () => sleep(10, 'ok'),
  x: () => sleep(10).then(() => Promise.reject(boom)),
  '4': () => sleep(10).then(() => Promise.reject(notFound)),
  '5': () => sleep(10, new Response(null, { status: 503 })),
  h: never,
};

/** The page's table of errors. */
const KINDS = {
  refused: ['CIRCUIT_OPEN', 'EOPENBREAKER', 'isBrokenCircuitError'],
  'timed out': ['TIMEOUT', 'ETIMEDOUT'],
};

function kindOf(outcome) {
  if (!(outcome instanceof Error)) return 'answered';
  const has = (mark) => (outcome as any).code === mark || outcome[mark];
  return Object.keys(KINDS).find((kind) => KINDS[kind].some(has)) ?? 'failed';
}

/** One caller goes through the script. Gives what each call got and when, and its attempts. */
async function play(execute, script, gap) {
  const [seen, start] = [[] as string[], Date.now()];
  let done = false;
  void (async () => {
    for (const mark of script) {
      let attempts = 0;
      const outcome = await outcomeOf(execute(() => (attempts++, BEHAVIOUR[mark]())));
      seen.push(`${kindOf(outcome)} at ${Date.now() - start} after ${attempts}`);
      await sleep(gap);
    }
    done = true;
  })();
  while (!done) await tick(1000);
  return seen;
}

async function expectAlike(makePeer, options, script, gap = 700) {
  const { circuit } = await circuitWith(options);
  const ours = await play((work) => circuit.execute(work), script, gap);
  expect(ours).toEqual(await play(makePeer(), script, gap));
  return ours.filter((line) => line.startsWith('refused')).length;
}

function randomScript(seed) {
  const random = seeded(seed);
  return Array.from({ length: 400 }, () => '..5xxx44'[Math.floor(random() * 8)]).join('');
}

const marks = (...runs: [string, number][]) => runs.map(([mark, n]) => mark.repeat(n)).join('');

describe("the migration page's translation of", () => {
  function opossum() {
    const options = { timeout: 3000, errorThresholdPercentage: 50, resetTimeout: 30000 };
    const breaker = new Opossum((work: any) => work(), options);
    onTestFinished(() => breaker.shutdown());
    return (work) => breaker.fire(work);
  }

  it.each([
    ['a hang that one caller meets', marks(['.', 3], ['h', 100], ['.', 60]), true],
    ['an outage', marks(['.', 5], ['x', 100], ['.', 60]), true],
    ['a first call that fails', marks(['x', 1], ['.', 60]), true],
    ['a run of 404s', marks(['.', 4], ['4', 10], ['.', 60]), true],
    ['exactly half of the calls failing', '..xx.x.x.x', false],
    ['answers with a 503', marks(['5', 30]), false],
  ])('opossum decides alike in %s', async (_, script, opens) => {
    expect((await expectAlike(opossum, fromPage('likeOpossum'), script)) > 0).toBe(opens);
  });

  const breakerOf = (breaker) =>
    cockatiel.circuitBreaker(cockatiel.handleAll, { halfOpenAfter: 10_000, breaker });
  const running = (makePolicy) => () => {
    const policy = makePolicy();
    return (work) => policy.execute(work);
  };
  const consecutive = () => breakerOf(new cockatiel.ConsecutiveBreaker(5));

  it.each([1, 2, 3])("cockatiel's ConsecutiveBreaker decides alike in script %i", async (seed) => {
    const options = fromPage('likeCockatiel');
    expect(await expectAlike(running(consecutive), options, randomScript(seed))).toBeGreaterThan(0);
  });

  describe.each([
    ['CountBreaker', () => new cockatiel.CountBreaker({ threshold: 0.2, size: 20 })],
    [
      'SamplingBreaker',
      () => new cockatiel.SamplingBreaker({ threshold: 0.2, duration: 30_000, minimumRps: 1 }),
    ],
  ])("cockatiel's %s", (name, makeBreaker) => {
    it.each([
      ['an outage', marks(['.', 30], ['x', 40], ['.', 30]), true],
      ['an outage from the start', marks(['x', 50], ['.', 30]), true],
      ['exactly a fifth of the calls failing', '....x'.repeat(8), false],
    ])('decides alike in %s', async (_, script, opens) => {
      const options = { ...fromPage('likeCockatiel'), ...fromPage(`like${name}`) };
      delete options.failureThreshold;
      const peer = running(() => breakerOf(makeBreaker()));
      expect((await expectAlike(peer, options, script, 500)) > 0).toBe(opens);
    });
  });

  it("cockatiel's retry sends the same attempts, each of which counts", async () => {
    const backoff = new cockatiel.ConstantBackoff(100);
    const retry = cockatiel.retry(cockatiel.handleAll, { maxAttempts: 2, backoff });
    const options = { ...fromPage('likeCockatiel'), ...fromPage('likeRetry') };
    const peer = running(() => cockatiel.wrap(retry, consecutive()));
    await expectAlike(peer, options, '.x.4'.repeat(10));

    const { circuit } = await circuitWith(options);
    const outline = async (execute) =>
      (await play(execute, 'xxx', 100)).map((line) => line.replace(/ at \d+/, ''));
    const expected = ['failed after 3', 'refused after 2', 'refused after 0'];
    expect(await outline(peer())).toEqual(expected);
    expect(await outline((work) => circuit.execute(work))).toEqual(expected);
  });

  function counter() {
    let [failures, failedAt] = [0, 0];
    return async (work) => {
      if (failures >= 5 && Date.now() - failedAt < 60_000) {
        throw Object.assign(new Error('open'), { code: 'CIRCUIT_OPEN' });
      }
      try {
        const result = await work();
        failures = 0;
        return result;
      } catch (error) {
        [failures, failedAt] = [failures + 1, Date.now()];
        throw error;
      }
    };
  }

  it.each([1, 2, 3])('a counter decides alike in script %i', async (seed) => {
    const refused = await expectAlike(counter, fromPage('likeCounter'), randomScript(seed), 7000);
    expect(refused).toBeGreaterThan(0);
  });
});
