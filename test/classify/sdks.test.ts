import Anthropic from '@anthropic-ai/sdk';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { CircuitOpenError } from 'nestjs-circuit-breaker';
import OpenAI from 'openai';
import Stripe from 'stripe';
import { describe, expect, test } from 'vitest';
import { outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';
import { judge } from './judge.js';
import { scripted } from './scripted.js';

process.env.AWS_EC2_METADATA_DISABLED = 'true';

describe('the AWS SDK', () => {
  const config = ({ url }) => ({
    endpoint: url,
    region: 'us-east-1',
    credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
    defaultsMode: 'standard' as const,
    maxAttempts: 1,
    forcePathStyle: true,
  });
  const object = { Bucket: 'bucket', Key: 'key' };
  const xml = (code) => `<Error><Code>${code}</Code><Message>no</Message></Error>`;

  test('S3', async () => {
    const { expectThrown, waitAfter } = await judge();
    const s3 = await scripted((server, options) =>
      new S3(config(server)).getObject(object, options?.()),
    );
    await expectThrown('success', {
      miss: s3(404, xml('NoSuchKey')),
      denied: s3(403, xml('AccessDenied')),
      unchanged: s3(304),
      moved: s3(301, xml('PermanentRedirect')),
      precondition: s3(412, xml('PreconditionFailed')),
    });
    await expectThrown('failure', {
      slow: s3(503, xml('SlowDown')),
      broken: s3(500, xml('InternalError')),
      timeout: s3(400, xml('RequestTimeout')),
      throttled: s3(403, xml('RequestThrottled')),
      kms: s3(400, xml('KMS.ThrottlingException')),
      deadline: s3(0, '', {}, () => ({ abortSignal: AbortSignal.timeout(50) })),
    });
    await expectThrown('ignored', {
      abort: s3(0, '', {}, () => ({ abortSignal: AbortSignal.abort() })),
    });
    expect(await waitAfter(s3(503, xml('SlowDown'), { 'retry-after': 4 }))).toBe(4000);
    expect(await waitAfter(s3(503, xml('SlowDown'), { 'x-amz-retry-after': 250 }))).toBe(250);
  });

  test('a download that comes after its timeout gives its socket back', async () => {
    const { fresh } = await judge();
    const server = await upstream(async (_, response) => {
      await late;
      response.write('endless');
    });
    const late = outcomeOf(
      fresh({ timeout: 1 }).execute(() => new S3(config(server)).getObject(object)),
    );
    await expect.poll(() => server.seen, { timeout: 10_000 }).toEqual({ requests: 1, cutOff: 1 });
  });

  test('DynamoDB', async () => {
    const { expectThrown, expectConflict } = await judge();
    const dynamo = await scripted((server) =>
      new DynamoDB(config(server)).transactWriteItems({ TransactItems: [] }),
    );
    const named = (name, more = {}) =>
      dynamo(400, { __type: `com.amazonaws.dynamodb.v20120810#${name}`, ...more });
    const all = (...names) => Object.fromEntries(names.map((name) => [name, named(name)]));
    const cancelled = (Code) =>
      named('TransactionCanceledException', { CancellationReasons: [{ Code: 'None' }, { Code }] });
    await expectThrown('success', {
      ...all('ConditionalCheckFailedException', 'ResourceNotFoundException', 'ValidationException'),
      transaction: cancelled('ConditionalCheckFailed'),
    });
    await expectConflict({
      ...all('TransactionConflictException', 'ReplicatedWriteConflictException'),
      transaction: cancelled('TransactionConflict'),
    });
    await expectThrown('failure', {
      ...all('ProvisionedThroughputExceededException', 'RequestLimitExceeded'),
      ...all('ThrottlingException', 'LimitExceededException', 'TransactionInProgressException'),
      ...all('BandwidthLimitExceeded', 'PriorRequestNotComplete', 'RequestTimeoutException'),
      transaction: cancelled('ThrottlingError'),
      capacity: cancelled('ProvisionedThroughputExceeded'),
    });
  });
});

const refusing = () => Promise.reject(new CircuitOpenError('inner'));

describe.each([
  [
    'OpenAI',
    (settings, body, options) => new OpenAI(settings).chat.completions.create(body, options),
  ],
  [
    'Anthropic',
    (settings, body, options) => new Anthropic(settings).messages.create(body, options),
  ],
])('%s', (_, create) => {
  const model = () =>
    scripted(async ({ url }, { fetch, stream, ...options }: any = {}) => {
      const settings = { baseURL: url, apiKey: 'dummy', maxRetries: 0, fetch };
      const body = { model: 'model', max_tokens: 1, messages: [], stream };
      const answer: any = await create(settings, body, options);
      for await (const _ of answer);
    });

  test.each([
    { code: 'insufficient_quota' },
    { type: 'rate_limit_error', details: { error_code: 'enforced_spend_limit_reached' } },
    { type: 'rate_limit_error', details: { error_code: 'contract_spend_limit_reached' } },
  ])('is neither retried nor slowed down when out of credit (%#)', async (error) => {
    const [{ run, waitAfter }, llm] = [await judge(), await model()];
    expect((await run(llm(429, { error }))).kind).toBe('failure');
    expect(await waitAfter(llm(429, { error }))).toBe('never');
  });

  test('counts by whose fault it is', async () => {
    const [{ expectThrown, waitAfter }, llm] = [await judge(), await model()];
    const streamed = (type) =>
      llm(200, `event: error\ndata: {"error":{"type":"${type}"}}\n\n`, {}, { stream: true });
    await expectThrown('success', {
      invalid: llm(400, { error: { type: 'invalid_request_error' } }),
      key: llm(401, {}),
      'part-way': streamed('invalid_request_error'),
    });
    await expectThrown('failure', {
      quota: llm(429, { error: { type: 'invalid_request_error' } }),
      broken: llm(500, { error: { type: 'invalid_request_error' } }),
      overloaded: llm(529, {}),
      timeout: llm(0, '', {}, { timeout: 20 }),
      'part-way': streamed('overloaded_error'),
      'throttled part-way': streamed('rate_limit_error'),
    });
    await expectThrown('ignored', { refusal: llm(0, '', {}, { fetch: refusing }) });
    expect(await waitAfter(llm(429, {}, { 'retry-after-ms': 120 }))).toBe(120);
  });

  test("the user's abort is ignored, and not retried", async () => {
    const [{ expectThrown, waitAfter }, llm] = [await judge(), await model()];
    const abort = llm(0, '', {}, { signal: AbortSignal.abort() });
    await expectThrown('ignored', { abort });
    expect(await waitAfter(abort)).toBe('never');
  });
});

test("an answer that OpenAI's parser cannot use is still an answer", async () => {
  const { expectThrown } = await judge();
  const parse = await scripted(({ url }) =>
    new OpenAI({ baseURL: url, apiKey: 'dummy' }).chat.completions.parse({
      model: 'model',
      messages: [],
      response_format: { type: 'json_schema', json_schema: { name: 'answer' } },
    }),
  );
  const ended = (finish_reason) => parse(200, { choices: [{ finish_reason, message: {} }] });
  await expectThrown('success', { long: ended('length'), filtered: ended('content_filter') });
});

test('Stripe', async () => {
  const { expectThrown, waitAfter } = await judge();
  const stripe = await scripted(({ port }, options) => {
    const local = { host: '127.0.0.1', port, protocol: 'http', maxNetworkRetries: 0 };
    return new Stripe('sk_test_dummy', { ...local, ...options }).customers.retrieve('cus_1');
  });
  await expectThrown('success', {
    declined: stripe(402, { error: { type: 'card_error', code: 'card_declined' } }),
    missing: stripe(404, { error: { type: 'invalid_request_error', code: 'resource_missing' } }),
  });
  await expectThrown('failure', {
    throttled: stripe(400, { error: { type: 'invalid_request_error', code: 'rate_limit' } }),
    locked: stripe(429, { error: { code: 'lock_timeout' } }),
    broken: stripe(500, { error: { type: 'api_error' } }),
    garbled: stripe(200, '<html>'),
    timeout: stripe(0, '', {}, { timeout: 20 }),
    "fetch's timeout": stripe(
      0,
      '',
      {},
      { timeout: 20, httpClient: Stripe.createFetchHttpClient() },
    ),
  });
  await expectThrown('ignored', {
    refusal: stripe(0, '', {}, { httpClient: Stripe.createFetchHttpClient(refusing) }),
  });
  expect(await waitAfter(stripe(429, { error: {} }, { 'retry-after': 2 }))).toBe(2000);
});
