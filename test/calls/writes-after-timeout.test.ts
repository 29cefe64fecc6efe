import { Readable } from 'node:stream';
import { currentSignal } from 'nestjs-circuit-breaker';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';

/** A method makes a protected GET, times out in an unprotected step, and makes a protected POST. */
async function postAfterTimeout(read, apiOptions) {
  const { registry } = await boot({ circuits: { job: { timeout: '1s' }, api: apiOptions } });
  const methods: string[] = [];
  const { url } = await upstream((request, response) => {
    methods.push(request.method);
    response.end('{"id":1}');
  });
  // Only the timers are fake, so that the timeout falls in the same step on any machine.
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());

  const api = registry.get('api');
  const [fetched, step, posted] = [deferred(), deferred(), deferred()];
  const job = outcomeOf(
    registry.get('job').execute(async () => {
      const get = () => fetch(url, { signal: currentSignal() }).then(read);
      fetched.resolve(await outcomeOf(api.execute(get)));
      await step.promise;
      const post = () => fetch(url, { method: 'POST' }).then(() => 'sent');
      posted.resolve(await outcomeOf(api.execute(post)));
    }),
  );
  await fetched.promise;
  await tick(1000);
  expect((await job).code).toBe('TIMEOUT');
  step.resolve();
  const outcome = await posted.promise;
  return { outcome: outcome.code ?? outcome, methods };
}

describe("a write after its method's timeout", () => {
  describe.each([{}, { timeout: '1h' }])('through a circuit with %j', (options) => {
    test.each([
      ['returned an object', (response) => response.json()],
      ['returned an array', async (response) => [await response.json()]],
      ['returned text', (response) => response.text()],
      ['returned nothing', (response) => response.text().then(() => {})],
      ['threw', async (response) => Promise.reject(new Error(await response.text()))],
    ])('is rejected, if an earlier fetch is over and %s', async (_, read) => {
      const seen = await postAfterTimeout(read, options);
      expect(seen).toEqual({ outcome: 'TIMEOUT', methods: ['GET'] });
    });
  });

  // The method may hear of the timeout as it reads, and its next call is then its clean-up.
  test.each([
    ['a response', (response) => response],
    ['a web stream', (response) => response.body],
    ['a Node stream', (response) => Readable.fromWeb(response.body).on('error', () => {})],
  ])('is sent, if an earlier fetch returned %s that may still be read', async (_, read) => {
    expect(await postAfterTimeout(read, {})).toEqual({ outcome: 'sent', methods: ['GET', 'POST'] });
  });
});
