// A test runner for Stryker that keeps the tests loaded. Its Vitest runner imports Nest anew for
// every mutant, which takes far longer than the tests do.
import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { leftOut } from '../../test/mutation.config.js';

/** A mutant has survived once it has passed this many milliseconds of tests, quickest first. */
const BUDGET = Number(process.env.MUTANT_BUDGET ?? 4000);
/** What the run without mutants measured, for the other processes. */
const BASELINE = 'baseline.json';

/** The instrumented code reads the active mutant from here, and counts what it has run. */
const stryker = (globalThis.__stryker__ ??= {});

class Runner {
  loads = 0;
  /** The tests that killed the latest mutants, which are likely to kill their neighbours. */
  killers = [];

  capabilities = () => ({ reloadEnvironment: true });

  async init() {
    this.harness = await import(pathToFileURL('scripts/mutation/harness.js').href);
  }

  /** Loads the library and the tests afresh, with a mutant if it is one that acts while loading. */
  async load(mutant) {
    Object.assign(stryker, { activeMutant: mutant, hitCount: undefined });
    this.tests = undefined;
    this.harness.collected.length = 0;
    await import(`${pathToFileURL('tests.js').href}?${this.loads++}`);
    this.tests = this.harness.collected.filter(({ name }) => !leftOut.test(name));
    this.loadedWith = mutant;
  }

  async dryRun() {
    await this.load();
    const tests = [];
    const baseline = [];
    for (const [id, test] of this.tests.entries()) {
      stryker.currentTestId = String(id);
      const startedAt = Date.now();
      const first = await this.harness.run(test, 5000);
      stryker.currentTestId = 'again';
      // A quick test is timed once its code is warm.
      const settled = first.failure || first.cost > 100;
      const { failure, cost, idle } = settled ? first : await this.harness.run(test, 5000);
      baseline.push({ id, cost, idle, hits: stryker.mutantCoverage.perTest[id] });
      const { name, fileName } = test;
      const timeSpentMs = Date.now() - startedAt;
      const result = { status: failure ? 1 : 0, failureMessage: failure, timeSpentMs };
      tests.push({ id: String(id), name, fileName, ...result });
    }
    delete stryker.mutantCoverage.perTest.again;
    writeFileSync(BASELINE, JSON.stringify(baseline));
    return { status: 'complete', tests, mutantCoverage: stryker.mutantCoverage };
  }

  /** The tests to try, in order. */
  plan(mutant, testFilter) {
    this.baseline ??= JSON.parse(readFileSync(BASELINE, 'utf8'));
    const covering = testFilter?.map((id) => this.baseline[id]) ?? this.baseline;
    let spent = 0;
    const affordable = covering
      .toSorted((a, b) => a.cost - b.cost)
      .filter(({ cost }) => (spent += cost) - cost < BUDGET);
    // Any test may tell of a mutant that acts while loading, but most likely one that runs its code.
    const near = testFilter ? [] : affordable.filter(({ hits }) => hits?.[Number(mutant) + 1]);
    const proven = this.killers.filter((test) => affordable.includes(test));
    return new Set([...near, ...proven, ...affordable]);
  }

  async failureOf({ id, idle, hits }, mutant, whileLoading) {
    const wanted = whileLoading ? mutant : undefined;
    try {
      if (!this.tests || this.loadedWith !== wanted) await this.load(wanted);
    } catch (error) {
      return String(error);
    }
    // Past this limit the mutated code throws, which ends an endless loop.
    const hitLimit = 10_000 + 100 * (hits?.[mutant] ?? 0);
    Object.assign(stryker, { activeMutant: mutant, hitCount: 0, hitLimit });
    const { failure } = await this.harness.run(this.tests[id], 50 + 3 * idle);
    stryker.activeMutant = undefined;
    return failure;
  }

  /** Rules out chance, and what earlier mutants left behind: the test must pass, then fail again. */
  async confirm(test, mutant, whileLoading) {
    if (await this.failureOf(test)) {
      await this.load();
      // Stryker answers this by trying again in a new process.
      const failure = (await this.failureOf(test)) ?? (await this.failureOf(test));
      if (failure) throw new Error(`Without a mutant, ${this.tests[test.id].name}: ${failure}`);
    }
    return this.failureOf(test, mutant, whileLoading);
  }

  async mutantRun({ activeMutant: { id: mutant }, testFilter }) {
    let nrOfTests = 0;
    for (const test of this.plan(mutant, testFilter)) {
      nrOfTests++;
      const trial = [test, mutant, !testFilter];
      const failureMessage = (await this.failureOf(...trial)) && (await this.confirm(...trial));
      if (!failureMessage) continue;
      this.killers = [...new Set([test, ...this.killers])].slice(0, 20);
      return { status: 'killed', killedBy: [String(test.id)], failureMessage, nrOfTests };
    }
    return { status: 'survived', nrOfTests };
  }
}

export const strykerPlugins = [{ kind: 'TestRunner', name: 'loaded', injectableClass: Runner }];
