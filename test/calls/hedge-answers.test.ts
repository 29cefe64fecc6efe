import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, never, outcomeOf, sleep, timed } from '../support/calls.js';
import { drain } from '../support/services.js';

const after = (ms, value) => () =>
  sleep(ms).then(() => (value instanceof Error ? Promise.reject(value) : value));
const failing = (fields) => Object.assign(new Error('no'), fields);
const answering = (status) => new Response('body', { status });

/** Attempts that start 10 ms apart. */
async function race(...attempts) {
  const { circuit } = await circuitWith();
  const hedge = { delay: 10, attempts: attempts.length };
  return timed(circuit.execute(() => attempts.shift()(), { hedge }));
}

describe('a conflict gives way to an attempt that is still running', () => {
  test.each([
    ['a response', () => answering(409)],
    ['a status', () => failing({ status: 412 })],
    ['a statusCode', () => failing({ statusCode: 409 })],
    ["an error's response", () => failing({ response: { status: 409 } })],
  ])('as %s', async (_, conflict) => {
    expect(await race(after(20, conflict()), after(50, 'ok'))).toEqual(['ok', 60]);
  });

  test('even if that then fails', async () => {
    expect(await race(after(50, boom), after(5, failing({ status: 409 })))).toEqual([boom, 50]);
  });
});

describe("a hedge's 4xx", () => {
  test('waits, from 400 up', async () => {
    expect(await race(after(50, 'ok'), after(5, answering(400)))).toEqual(['ok', 50]);
  });

  test('is the answer at once if no other attempt is left', async () => {
    const missing = answering(404);
    expect(await race(after(20, boom), after(50, missing))).toEqual([missing, 60]);
  });

  test('is not replaced by a later one, which is freed', async () => {
    const [first, later] = [answering(404), answering(410)];
    const [answer] = await race(after(90, boom), after(30, first), after(30, later));
    expect([answer.status, first.bodyUsed, later.bodyUsed]).toEqual([404, false, true]);
  });

  test("as a stream's first item is closed, since the rest cannot be held back", async () => {
    const { circuit } = await circuitWith();
    const closed = vi.fn();
    async function* source({ attempt }) {
      if (attempt === 1) await after(50, boom)();
      try {
        yield answering(404);
      } finally {
        closed();
      }
    }
    const heard = drain(circuit.stream(source, { hedge: { delay: 10 } }));
    await tick(20);
    expect(closed).toHaveBeenCalledOnce();
    await tick(30);
    expect(await heard).toEqual([{ error: boom }]);
  });
});

test("the loser's signal is aborted, though the call has no timeout or signal of its own", async () => {
  const { circuit } = await circuitWith();
  const signals: AbortSignal[] = [];
  const work = ({ signal }) => (signals.push(signal) > 1 ? 'ok' : never());
  await timed(circuit.execute(work, { hedge: { delay: 10 } }));
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
});

test('a hedge does not join the queue of a bulkhead, and costs no budget then', async () => {
  const { circuit } = await circuitWith({
    bulkhead: { maxConcurrent: 1, maxQueue: 5 },
    retryBudget: { ratio: 0, burst: 1 },
  });
  const first = begin(circuit, { hedge: { delay: 10 } });
  await tick(20);
  expect(circuit.snapshot().bulkhead).toEqual({ active: 1, queued: 0 });
  await first.succeed();
  const work = vi.fn().mockRejectedValueOnce(boom).mockResolvedValue('ok');
  expect((await timed(circuit.execute(work, { retry: true })))[0]).toBe('ok');
});

test("a delay of 'auto' may come from the environment, and a wrong one is told the choices", async () => {
  const { circuit } = await circuitWith();
  const call = (delay) => outcomeOf(circuit.execute(() => 'ok', { hedge: { delay } }));
  expect(await call(' auto ')).toBe('ok');
  expect((await call('soon')).message).toContain("or 'auto'");
});
