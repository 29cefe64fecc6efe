import { HttpException, NotFoundException } from '@nestjs/common';
import fc from 'fast-check';
import { CircuitOpenError } from 'nestjs-circuit-breaker';
import { expect, test } from 'vitest';
import { boom } from '../support/calls.js';
import { judge, throwing } from './judge.js';

const wrap = (cause, depth = 1) =>
  depth ? new Error('wrapped', { cause: wrap(cause, depth - 1) }) : cause;
const status = (status, more = {}) => Object.assign(new Error('no'), { status, ...more });
const all = (...errors) => throwing(new AggregateError(errors));

test.each([
  ['success', status(404)],
  ['success', status(302)],
  ['success', new HttpException('moved', 302)],
  ['success', { code: '23505' }],
  ['ignored', new NotFoundException()],
  ['ignored', new CircuitOpenError('inner', { cause: status(500) })],
  ['ignored', AbortSignal.abort().reason],
  ['failure', status(500, { cause: status(404) })],
  ['failure', Object.assign(wrap(AbortSignal.abort().reason), { code: 'ETIMEDOUT' })],
])('a %s stays one however it is wrapped (%#)', async (outcome, error) => {
  await (
    await judge()
  ).expectThrown(outcome, {
    bare: throwing(error),
    deep: throwing(wrap(error, 5)),
    all: all(error, error, wrap(error)),
    both: throwing(wrap(new AggregateError([new AggregateError([wrap(error)])]))),
  });
});

test('among several errors, the gravest decides', async () => {
  const { expectThrown } = await judge();
  await expectThrown('success', { answered: all(status(404), new CircuitOpenError('inner')) });
  await expectThrown('failure', {
    known: all(status(404), status(503)),
    unknown: all(status(404), boom),
    none: all(),
  });
});

test('cycles, endless chains and getters that throw end as failures', async () => {
  const { expectThrown, waitAfter } = await judge();
  const loop = new Error('loop');
  loop.cause = wrap(loop);
  const fork = new AggregateError([]);
  fork.errors.push(fork, fork, wrap(fork));
  const answer = new HttpException('', 429);
  answer.cause = new HttpException('', 503, { cause: answer });
  const endless = () => ({
    get cause() {
      return endless();
    },
  });
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const headers = {
    get() {
      throw boom;
    },
  };
  const cases = [loop, fork, answer, endless(), wrap(proxy), status(503, { headers })].map(
    throwing,
  );
  await expectThrown('failure', Object.fromEntries(cases.entries()));
  for (const work of cases) expect(await waitAfter(work)).toBe(1);
});

test('anything, thrown or returned, is counted once and reaches the caller', async () => {
  const { run } = await judge();
  const key = fc.constantFrom(
    ...'name code message cause error errors status statusCode response headers'.split(' '),
    ...'$metadata CancellationReasons extensions meta constructor getError trailers'.split(' '),
  );
  const values = [fc.constantFrom(null, 400, 429, 503, 5, 'AbortError', 'error', true)];
  const anything = fc.anything({ key, values, maxDepth: 3, withNullPrototype: true });
  await fc.assert(
    fc.asyncProperty(anything, fc.boolean(), async (value, throws) => {
      const { outcome, answer } = await run(throws ? throwing(value) : () => value);
      expect(outcome).toMatch(/^(success|failure|ignored)$/);
      expect(answer).toBe(value);
    }),
    { seed: 1, numRuns: 300 },
  );
});
