import { createOpenAI } from '@ai-sdk/openai';
import { CosmosClient } from '@azure/cosmos';
import { REST } from '@discordjs/rest';
import { Client as Elasticsearch } from '@elastic/elasticsearch';
import { Octokit } from '@octokit/core';
import sendgrid from '@sendgrid/mail';
import { createAdminApiClient } from '@shopify/admin-api-client';
import { LogLevel, WebClient } from '@slack/web-api';
import { generateText } from 'ai';
import { protectFetch } from 'nestjs-circuit-breaker';
import { expect, test } from 'vitest';
import { judge } from '../classify/judge.js';
import { scripted } from '../classify/scripted.js';
import { freePort } from '../support/upstream.js';

function cosmos({ url }) {
  const retryOptions = {
    maxRetryAttemptCount: 0,
    fixedRetryIntervalInMilliseconds: 0,
    maxWaitTimeInSeconds: 0,
  };
  const connectionPolicy = {
    enableEndpointDiscovery: false,
    enableBackgroundEndpointRefreshing: false,
    retryOptions,
  };
  return new CosmosClient({ endpoint: url, key: 'ZHVtbXk=', connectionPolicy })
    .database('shop')
    .delete();
}

function sendMail({ url }) {
  sendgrid.setApiKey('SG.dummy');
  (sendgrid as any).client.setDefaultRequest('baseUrl', url);
  return sendgrid.send({ to: 'a@example.com', from: 'b@example.com', subject: 'a', text: 'b' });
}

test.each([
  ['Cosmos DB', cosmos, { 'x-ms-retry-after-ms': '3000' }],
  ['SendGrid', sendMail, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '3' }],
])('%s has the status in `code`', async (_, call, hint) => {
  const [{ expectThrown, waitAfter }, answer] = [await judge(), await scripted(call)];
  const all = (...statuses) =>
    Object.fromEntries(statuses.map((status) => [status, answer(status, { message: 'no' })]));
  await expectThrown('success', all(400, 401, 404, 409, 412, 413));
  await expectThrown('failure', all(429, 500));
  expect(await waitAfter(answer(429, { message: 'no' }, hint))).toBe(3000);
});

test("Cosmos DB's write conflict", async () => {
  const [{ expectConflict }, answer] = [await judge(), await scripted(cosmos)];
  await expectConflict({ 449: answer(449, { message: 'no' }) });
});

test('Slack', async () => {
  const { expectThrown, waitAfter } = await judge();
  const answer = await scripted(({ url }) =>
    new WebClient('dummy', {
      slackApiUrl: url,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      logLevel: LogLevel.ERROR,
    }).chat.postMessage({ channel: 'a', text: 'b' }),
  );
  const says = (error, headers?) => answer(200, { ok: false, error }, headers);
  await expectThrown('success', {
    channel: says('channel_not_found'),
    long: says('msg_too_long'),
    revoked: says('token_revoked'),
  });
  await expectThrown('failure', {
    internal: says('internal_error'),
    unavailable: says('service_unavailable'),
    ...Object.fromEntries(
      ['team_added_to_org', 'org_login_required', 'too_many_requests', 'ratelimit'].map((name) => [
        name,
        says(name),
      ]),
    ),
    page: answer(200, '<html>'),
    503: answer(503),
  });
  expect(await waitAfter(answer(429, {}, { 'retry-after': 3 }))).toBe(3000);
  expect(await waitAfter(says('ratelimited', { 'retry-after': 4 }))).toBe(4000);
});

test("Octokit's GraphQL", async () => {
  const { expectThrown, waitAfter } = await judge();
  const answer = await scripted(({ url }) => new Octokit({ baseUrl: url }).graphql('{ viewer }'));
  const says = (error, headers?) => answer(200, { errors: [{ message: 'no', ...error }] }, headers);
  await expectThrown('success', {
    missing: says({ type: 'NOT_FOUND' }),
    denied: says({ type: 'FORBIDDEN' }),
    invalid: says({ extensions: { code: 'undefinedField' }, locations: [{ line: 1 }] }),
  });
  await expectThrown('failure', { crash: says({}), down: says({ type: 'SERVICE_UNAVAILABLE' }) });
  const spent = {
    'x-ratelimit-remaining': 0,
    'x-ratelimit-reset': Math.ceil(Date.now() / 1000) + 600,
  };
  expect(await waitAfter(says({ type: 'RATE_LIMITED' }, spent))).toBeGreaterThan(500_000);
});

test("Octokit's REST", async () => {
  const { expectThrown, fresh, waitAfter } = await judge();
  const answer = await scripted(({ url }, request) =>
    new Octokit({ baseUrl: url, request }).request('/user'),
  );
  await expectThrown('success', { denied: answer(403, {}, { 'x-ratelimit-remaining': 9 }) });
  await expectThrown('failure', {
    primary: answer(403, {}, { 'x-ratelimit-remaining': 0 }),
    secondary: answer(403, { message: 'You have exceeded a secondary rate limit.' }),
  });
  const secondary = (status, headers?) =>
    waitAfter(answer(status, { message: 'You have exceeded a secondary rate limit.' }, headers));
  expect(await secondary(403)).toBe(60_000);
  expect(await secondary(429, { 'x-ratelimit-remaining': 9, 'x-ratelimit-reset': 900 })).toBe(
    60_000,
  );
  expect(await secondary(403, { 'retry-after': 5 })).toBe(5000);
  expect(await secondary(403, { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 7 })).toBe(7000);
  const inner = fresh();
  inner.trip();
  await expectThrown('ignored', {
    left: answer(0, '', {}, { signal: AbortSignal.abort() }),
    refused: answer(0, '', {}, { fetch: protectFetch(inner, { key: () => null }) }),
  });
});

test('Elasticsearch', async () => {
  const { expectThrown } = await judge();
  const answer = await scripted(({ url }, { document = {}, options = () => ({}) } = {}) =>
    new Elasticsearch({ node: url, maxRetries: 0 }).index({ index: 'a', document }, options()),
  );
  const says = (status) =>
    answer(status, { error: { type: 'no' } }, { 'x-elastic-product': 'Elasticsearch' });
  const hang = (options) => answer(0, '', {}, { options });
  function leaving() {
    const caller = new AbortController();
    setTimeout(() => caller.abort(), 20);
    return { signal: caller.signal };
  }
  await expectThrown('success', { mapping: says(400), stale: says(409) });
  await expectThrown('ignored', {
    before: hang(() => ({ signal: AbortSignal.abort() })),
    during: hang(leaving),
    BigInt: answer(0, '', {}, { document: { n: 1n } }),
  });
  await expectThrown('failure', {
    busy: says(429),
    down: says(503),
    timeout: hang(() => ({ requestTimeout: 20 })),
  });
});

test('the Vercel AI SDK', async () => {
  const { expectThrown, waitAfter } = await judge();
  const answer = await scripted(({ url }, options) => {
    const model = createOpenAI({ baseURL: url, apiKey: 'dummy' }).chat('model');
    return generateText({ model, prompt: 'Hello', maxRetries: 0, ...options });
  });
  const says = (status, code, ...rest) =>
    answer(status, { error: { message: 'no', code } }, ...rest);
  await expectThrown('success', { long: says(400, 'context_length_exceeded') });
  await expectThrown('ignored', { 'no prompt': says(500, '', {}, { prompt: undefined }) });
  await expectThrown('failure', { down: says(503, ''), credit: says(429, 'insufficient_quota') });
  expect(await waitAfter(says(429, 'rate_limit_exceeded', { 'retry-after': 3 }))).toBe(3000);
  // After a retry of its own.
  expect(await waitAfter(says(429, '', { 'retry-after-ms': 20 }, { maxRetries: 1 }))).toBe(20);
  expect(await waitAfter(says(429, 'insufficient_quota'))).toBe('never');
});

test('Discord', async () => {
  const { run, waitAfter } = await judge();
  const answer = await scripted(({ url }) =>
    new REST({ api: url, rejectOnRateLimit: () => true, retries: 0, offset: 0 })
      .setToken('dummy')
      .get('/users/@me'),
  );
  const limited = answer(429, { retry_after: 3 }, { 'retry-after': 3 });
  expect(await run(limited)).toMatchObject({ outcome: 'failure', kind: 'throttled' });
  expect(await waitAfter(limited)).toBe(3000);
});

test('Shopify, whose client returns its errors', async () => {
  const { run, waitAfter } = await judge();
  const query = ({ url }, options?) =>
    createAdminApiClient({
      storeDomain: 'shop.invalid',
      apiVersion: 'unstable',
      accessToken: 'dummy',
      customFetchApi: (_, init) => fetch(url, init),
    }).request('{ shop { name } }', options?.());
  const answer = await scripted(query);
  const says = (code, extensions?) =>
    answer(200, { errors: [{ message: 'no', extensions: { code } }], extensions });
  const closed = { url: `http://127.0.0.1:${await freePort()}` };
  const cases = {
    success: [answer(200, { data: {} }), answer(401, {}), says('ACCESS_DENIED'), says(undefined)],
    failure: [
      answer(503),
      answer(200, '<html>'),
      says('INTERNAL_SERVER_ERROR'),
      () => query(closed),
    ],
    throttled: [answer(429), says('THROTTLED')],
    timeout: [answer(0, '', {}, () => ({ signal: AbortSignal.timeout(20) }))],
    ignored: [answer(0, '', {}, () => ({ signal: AbortSignal.abort() }))],
  };
  for (const [expected, works] of Object.entries(cases)) {
    for (const work of works) {
      const { outcome, kind, threw, answer } = await run(work);
      expect.soft([kind ?? outcome, threw], answer.errors?.message).toEqual([expected, false]);
    }
  }
  const throttleStatus = { currentlyAvailable: 100, restoreRate: 50 };
  const cost = { requestedQueryCost: 400, throttleStatus };
  expect(await waitAfter(says('THROTTLED', { cost }))).toBe(6000);
  expect(await waitAfter(answer(429, {}, { 'retry-after': '2.0' }))).toBe(2000);
  expect((await run(() => ({ errors: { message: "the app's own" } }))).outcome).toBe('success');
});
