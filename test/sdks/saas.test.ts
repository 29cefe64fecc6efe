import { createOpenAI } from '@ai-sdk/openai';
import { CosmosClient } from '@azure/cosmos';
import { Client as Elasticsearch } from '@elastic/elasticsearch';
import { Octokit } from '@octokit/core';
import sendgrid from '@sendgrid/mail';
import { LogLevel, WebClient } from '@slack/web-api';
import { generateText } from 'ai';
import { protectFetch } from 'nestjs-circuit-breaker';
import { expect, test } from 'vitest';
import { judge } from '../classify/judge.js';
import { scripted } from '../classify/scripted.js';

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
  const { expectThrown, fresh } = await judge();
  const answer = await scripted(({ url }, request) =>
    new Octokit({ baseUrl: url, request }).request('/user'),
  );
  await expectThrown('success', { denied: answer(403, {}, { 'x-ratelimit-remaining': 9 }) });
  await expectThrown('failure', {
    primary: answer(403, {}, { 'x-ratelimit-remaining': 0 }),
    secondary: answer(403, { message: 'You have exceeded a secondary rate limit.' }),
  });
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
