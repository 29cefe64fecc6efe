import axios from 'axios';
import OpenAI from 'openai';
import Stripe from 'stripe';
import { expect, onTestFinished, test, vi } from 'vitest';
import { judge } from './judge.js';
import { scripted } from './scripted.js';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const NO_HINT = 1;
const spent = (reset) => ({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset });
const openai = (requests, tokens) => ({
  'x-ratelimit-remaining-requests': requests,
  'x-ratelimit-reset-requests': '1.5s',
  'x-ratelimit-remaining-tokens': tokens,
  'x-ratelimit-reset-tokens': '6m0s',
});

const viaFetch = ({ url }) => fetch(url);
const viaAxios = ({ url }) => axios.get(url, { proxy: false });

test.each([
  ["GitHub's epoch seconds", 403, spent(NOW / 1000 + 30), 30_000],
  ['epoch milliseconds', 429, spent(NOW + 2500), 2500],
  ['seconds', 429, spent('7'), 7000],
  ['a date', 429, spent('2030-01-01T00:00:09Z'), 9000],
  ['a reset alone', 429, { 'X-RateLimit-Reset': '7' }, 7000],
  [
    'x-rate-limit-reset',
    429,
    { 'x-rate-limit-remaining': 0, 'x-rate-limit-reset': NOW / 1000 + 4 },
    4000,
  ],
  ["OpenAI's requests", 429, openai(0, 500), 1500],
  ["OpenAI's tokens", 429, openai(9, 0), 360_000],
  ['both of them', 429, openai(0, 0), 360_000],
  ['a duration in milliseconds', 429, spent('20ms'), 20],
  [
    "Anthropic's",
    429,
    {
      'anthropic-ratelimit-requests-remaining': 5,
      'anthropic-ratelimit-requests-reset': '2030-01-01T00:00:50Z',
      'anthropic-ratelimit-input-tokens-remaining': 0,
      'anthropic-ratelimit-input-tokens-reset': '2030-01-01T00:00:12Z',
    },
    12_000,
  ],
  ["the IETF's draft 6", 429, { 'RateLimit-Remaining': 0, 'RateLimit-Reset': 8 }, 8000],
  ["the IETF's draft 7", 429, { RateLimit: 'limit=100, remaining=0, reset=8' }, 8000],
  ["the IETF's later drafts", 429, { RateLimit: '"day";r=9;t=900, "a, r=1";r=0;t=8' }, 8000],
  ['the same with a 403', 403, { RateLimit: '"default"; r=0; t=8' }, 8000],
  ["Azure's", 429, { 'x-ms-retry-after-ms': '250' }, 250],
  ['Retry-After: 0 before a reset', 429, { ...spent('60'), 'retry-after': '0' }, 1],
  ['a reset before a malformed Retry-After', 429, { ...spent('60'), 'retry-after': '-' }, 60_000],
  ['Retry-After before a reset', 429, { ...spent('60'), 'retry-after': '2' }, 2000],

  ['a quota that is not spent', 429, { ...spent('60'), 'x-ratelimit-remaining': '3' }, NO_HINT],
  ['neither of two that is spent', 429, openai(9, 500), NO_HINT],
  ["the IETF's, not spent", 429, { RateLimit: '"default";r=4;t=8' }, NO_HINT],
  ['a reset beside an outage', 503, { 'x-ratelimit-reset': '60' }, NO_HINT],
  ['a time that has passed', 429, spent(NOW / 1000 - 5), NO_HINT],
  ['a negative time', 429, spent('-5'), NO_HINT],
  ['no time', 429, spent('soon'), NO_HINT],
  ['a malformed list', 429, { RateLimit: '";r=;t=,,=' }, NO_HINT],
  ['a time beyond maxDelay', 429, spent('9'.repeat(400)), 'never'],
])('%s: a %i with %j', async (_, status, headers, wait) => {
  const { waitAfter } = await judge();
  vi.setSystemTime(NOW);
  onTestFinished(() => void vi.useRealTimers());
  for (const client of [viaFetch, viaAxios]) {
    expect(await waitAfter((await scripted(client))(status, {}, headers))).toBe(wait);
  }
});

test('a 403 counts only if it says that the quota is spent', async () => {
  const [{ run }, answer] = [await judge(), await scripted(viaFetch)];
  const outcome = async (status, headers) => (await run(answer(status, {}, headers))).outcome;
  expect(await outcome(403, spent('5'))).toBe('failure');
  expect(await outcome(403, { ...spent('5'), 'x-ratelimit-remaining': '1' })).toBe('success');
  expect(await outcome(403, { 'x-ratelimit-reset': '5' })).toBe('success');
  expect(await outcome(404, spent('5'))).toBe('success');
  expect(await outcome(200, spent('5'))).toBe('success');
});

const viaOpenAi = ({ url }) =>
  new OpenAI({ baseURL: url, apiKey: 'dummy', maxRetries: 0 }).models.list();
const viaStripe = ({ port }) =>
  new Stripe('sk_test_dummy', {
    host: '127.0.0.1',
    port,
    protocol: 'http',
    maxNetworkRetries: 0,
  }).customers.list();
const error = (code) => ({ error: { message: 'no', type: code, code } });

test.each([
  ["OpenAI's insufficient_quota", viaOpenAi, 429, error('insufficient_quota'), {}, 'never'],
  ['the same through axios', viaAxios, 429, error('insufficient_quota'), {}, 'never'],
  ["OpenAI's rate limit", viaOpenAi, 429, error('rate_limit_exceeded'), openai(0, 5), 1500],
  [
    'x-should-retry: false',
    viaOpenAi,
    500,
    error('server'),
    { 'x-should-retry': 'false' },
    'never',
  ],
  ['the same through fetch', viaFetch, 503, {}, { 'x-should-retry': 'false' }, 'never'],
  ['x-should-retry: true', viaOpenAi, 500, error('server'), { 'x-should-retry': 'true' }, NO_HINT],
  [
    'stripe-should-retry: false',
    viaStripe,
    500,
    error('api'),
    { 'stripe-should-retry': 'false' },
    'never',
  ],
])('%s is a failure, and decides the retry', async (_, client, status, body, headers, wait) => {
  const { run, waitAfter } = await judge();
  const work = (await scripted(client))(status, body, headers);
  expect([(await run(work)).outcome, await waitAfter(work)]).toEqual(['failure', wait]);
});
