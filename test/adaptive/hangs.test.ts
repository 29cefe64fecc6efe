// Circuits with no options, and so with no timeout of ours.
import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { firstValueFrom, from } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { expectWithin, limitEvents } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, deferred, fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { httpError, load, server, unevenGaps } from '../support/load.js';

const KINDS = {
  promises: (circuit, work) => circuit.execute(work),
  Observables: (circuit, work) => firstValueFrom(circuit.execute$((given) => from(work(given)))),
  async 'the first items of streams'(circuit, work) {
    const items = circuit.stream(async function* (given) {
      yield await work(given);
    });
    for await (const item of items) return item;
  },
};

/** A dependency that has answered 50 calls a second, and now answers none until `resume`. */
async function hanging(circuit, call: any = KINDS.promises) {
  await load(() => call(circuit, () => sleep(20, 'ok')), 50, 2);
  const pause = deferred();
  const admitted: { signal: AbortSignal; outcome?: unknown }[] = [];
  async function request() {
    let entry;
    const outcome = await outcomeOf(
      call(circuit, ({ signal }) => (admitted.push((entry = { signal })), pause.promise)),
    );
    if (entry) entry.outcome = outcome;
    return outcome;
  }
  const run = (seconds) => load(request, 50, seconds);
  return { admitted, run, resume: () => (pause.resolve('ok'), tick()) };
}

describe('a hang', () => {
  test.each(Object.entries(KINDS))(
    'of %s opens the circuit, and the hung calls get their late answers',
    async (_, call) => {
      const { circuit, events } = await circuitWith();
      const { admitted, run, resume } = await hanging(circuit, call);
      expect(await run(3)).toEqual({});
      await run(4);
      expect(events[0]).toMatchObject({ type: 'opened', trigger: 'unanswered' });
      expect((await run(20)).CIRCUIT_OPEN).toBeGreaterThan(950);
      await resume();
      expect(admitted.filter(({ outcome }) => outcome !== 'ok')).toEqual([]);
      await run(1);
      expect([circuit.state, await run(1)]).toEqual(['closed', { ok: 50 }]);
    },
  );

  test.each([3, 1, 0.1])(
    'under %f calls a second is seen before a hundred have piled up',
    async (rate) => {
      const { circuit, events } = await circuitWith();
      await load(() => circuit.execute(() => sleep(20, 'ok')), rate, 30 / rate);
      const pause = deferred();
      await load(() => circuit.execute(() => pause.promise), rate, 100 / rate);
      expect(events[0]).toMatchObject({ type: 'opened', trigger: 'unanswered' });
      pause.resolve('ok');
      await tick();
      expect(circuit.state).toBe('closed');
    },
  );

  test('is not taken to be a few slow calls a second, among which a quick one is answered', async () => {
    const { circuit, events } = await circuitWith();
    await load(() => circuit.execute(() => sleep(20, 'ok')), 1, 30);
    let calls = 0;
    await load(() => circuit.execute(() => sleep(++calls % 30 ? 600_000 : 20, 'ok')), 1, 300);
    expect([calls, events]).toEqual([300, []]);
  });

  test('cancels no call, however long it lasts', async () => {
    const { circuit } = await circuitWith();
    const { admitted, run } = await hanging(circuit);
    await run(8);
    await tick(3_600_000);
    expect(admitted.filter(({ signal, outcome }) => signal.aborted || outcome)).toEqual([]);
  });

  test('of one key leaves the others alone', async () => {
    const { circuit } = await circuitWith();
    const { run } = await hanging(circuit.forKey('hung'));
    expect(await run(7)).toHaveProperty('CIRCUIT_OPEN');
    expect([await succeed(circuit.forKey('well')), await succeed(circuit)]).toEqual(['ok', 'ok']);
  });

  test('whose calls are lost for good ends once new ones are answered', async () => {
    const { circuit } = await circuitWith();
    await (await hanging(circuit)).run(15);
    const run = (seconds) => load(() => circuit.execute(() => sleep(10, 'ok')), 50, seconds);
    await run(3);
    expect(await run(10)).toEqual({ ok: 500 });
  });

  test('that lasts for minutes gets ever fewer probes', async () => {
    const { circuit } = await circuitWith();
    const { admitted, run } = await hanging(circuit);
    await run(10);
    const before = admitted.length;
    await run(120);
    expectWithin(admitted.length - before, 2, 120);
  });

  test('is told in plain words in the log', async () => {
    const { circuit, logs } = await circuitWith();
    await (await hanging(circuit)).run(8);
    expect(logs).toEqual([expect.stringMatching(/^warn: .*"dep".*calls are not being answered/)]);
  });

  test('is told in plain words by the health check', async () => {
    const { circuit, app } = await circuitWith();
    await (await hanging(circuit)).run(8);
    const { all } = app.get(CircuitBreakerHealthIndicator).isHealthy('all');
    expect([...all.open, ...all.halfOpen]).toEqual(['dep']);
    expect(JSON.stringify(all.circuits.dep)).toContain('not being answered');
  });

  test('of a key is told by the health check, without the key, until it is over', async () => {
    const { circuit, app } = await circuitWith();
    const health = () => app.get(CircuitBreakerHealthIndicator).isHealthy('all').all.circuits.dep;
    const { run, resume } = await hanging(circuit.forKey('secret'));
    await run(8);
    expect(health().reason).toBe('calls are not being answered');
    expect(JSON.stringify(health())).not.toContain('secret');
    await resume();
    await run(2);
    expect(health()).not.toHaveProperty('reason');
  });

  test('refuses nothing in a dry run', async () => {
    const { circuit, events } = await circuitWith({ enforce: false });
    const { admitted, run } = await hanging(circuit);
    await run(10);
    expect(admitted).toHaveLength(500);
    expect(events[0]).toMatchObject({ type: 'opened', trigger: 'unanswered' });
  });
});

describe('a call that is nested in an admitted one', () => {
  /** Starts a call, whose `statement` makes a nested one and gives its outcome. */
  function transaction(circuit) {
    let next = deferred();
    void circuit.execute(async () => {
      for (;;) (await next.promise)(await outcomeOf(circuit.execute(() => 'ok')));
    });
    return () =>
      new Promise((resolve) => {
        const waiting = next;
        next = deferred();
        waiting.resolve(resolve);
      });
  }

  test('is served through a pile-up, and does not end it', async () => {
    const { circuit } = await circuitWith();
    const statement = transaction(circuit);
    const { run } = await hanging(circuit);
    for (let second = 0; second < 12; second++) {
      await run(1);
      expect(await statement()).toBe('ok');
    }
    expect((await run(1)).CIRCUIT_OPEN).toBeGreaterThan(45);
  });

  test.each([
    ['calls in flight', { workers: 2, serviceMs: 200 }, 'concurrency'],
    ['calls a second', { quota: 10 }, 'rate'],
  ])('is served under a limit on %s', async (_, fields, kind) => {
    const { circuit } = await circuitWith();
    const statement = transaction(circuit);
    const { work } = server(fields);
    await load(() => circuit.execute(work), 40, 15, unevenGaps());
    expect(circuit.snapshot().limit).toHaveProperty(kind);
    expect(Array.from({ length: 100 }, () => begin(circuit)).at(-1).started).toBe(false);
    expect(await statement()).toBe('ok');
  });

  test('is served once failures have opened the circuit', async () => {
    const { circuit } = await circuitWith();
    const statement = transaction(circuit);
    await fail(circuit, 4, httpError(503));
    expect([await statement(), circuit.state]).toEqual(['ok', 'open']);
  });

  test('is refused once an operator has opened the circuit', async () => {
    const { circuit } = await circuitWith();
    const statement = transaction(circuit);
    await (await hanging(circuit)).run(8);
    circuit.forceOpen();
    expect(await statement()).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });
});

describe('answers that come too slowly', () => {
  test('bring a limit and no opening, and the log and health say why', async () => {
    const { circuit, events, logs, app } = await circuitWith();
    const { work } = server({ workers: 2, serviceMs: 200 });
    await load(() => circuit.execute(work), 30, 30);
    let slowest = 0;
    async function timed() {
      const startedAt = performance.now();
      await work();
      slowest = Math.max(slowest, performance.now() - startedAt);
      return 'ok';
    }
    expectWithin((await load(() => circuit.execute(timed), 30, 30)).ok, 230, 300);
    expect(slowest).toBeLessThan(10_000);
    expect(events.filter(({ type }) => type !== 'refused')).toMatchObject([{ type: 'limited' }]);
    expect(logs[0]).toMatch(/is limited .*not being answered in time/);
    const { all } = app.get(CircuitBreakerHealthIndicator).isHealthy('all');
    expect(all.status).toBe('up');
    expect(all.circuits.dep.reason).toContain('not being answered in time');
  });
});

describe("the client's own timeout", () => {
  const TIMEOUTS = {
    axios: Object.assign(new Error('timeout of 1000ms exceeded'), {
      isAxiosError: true,
      code: 'ECONNABORTED',
    }),
    'a TimeoutError': new DOMException('late', 'TimeoutError'),
    'a 504': httpError(504),
    gRPC: Object.assign(new Error('4 DEADLINE_EXCEEDED: late'), {
      code: 4,
      details: 'late',
      metadata: {},
    }),
  };

  test.each(Object.entries(TIMEOUTS))('is learned from %s, and kept to', async (_, error) => {
    const { circuit } = await circuitWith();
    const { work } = server({ workers: 2, serviceMs: 100 });
    const client = () => Promise.race([work(), sleep(1000).then(() => Promise.reject(error))]);
    const run = (seconds) => load(() => circuit.execute(client), 40, seconds);
    await run(15);
    const counts = await run(10);
    expect(Object.keys(counts).toSorted()).toEqual(['THROTTLED', 'ok']);
    expectWithin(counts.ok, 170, 200);
  });

  test('is not taken from a shorter one, such as that for connecting', async () => {
    const { circuit, events } = await circuitWith();
    let calls = 0;
    const work = () =>
      ++calls % 20 ? sleep(100, 'ok') : sleep(300).then(() => Promise.reject(httpError(504)));
    await load(() => circuit.execute(work), 20, 5);
    await load(() => circuit.execute(() => sleep(2000, 'ok')), 20, 10);
    expect([circuit.snapshot().totals.refused, limitEvents(events)]).toEqual([0, []]);
  });
});

test('a hang is seen in requests whose short maxWait runs out', async () => {
  const { circuit } = await circuitWith({ maxWait: '2s' });
  await load(() => circuit.execute(() => sleep(20, 'ok')), 50, 3);
  let sent = 0;
  await load(() => circuit.execute(() => new Promise(() => sent++)), 50, 30);
  expect(circuit.state).not.toBe('closed');
  expect(sent).toBeLessThan(500);
});
