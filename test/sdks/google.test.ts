import { Agent as PlainAgent } from 'node:http';
import { Agent } from 'node:https';
import { connect } from 'node:net';
import { Storage } from '@google-cloud/storage';
import { GoogleGenAI } from '@google/genai';
import axios from 'axios';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getAppCheck } from 'firebase-admin/app-check';
import { getAuth } from 'firebase-admin/auth';
import { FirebaseMessagingError, getMessaging } from 'firebase-admin/messaging';
import { request } from 'gaxios';
import got from 'got';
import { expect, onTestFinished, test, vi } from 'vitest';
import { judge, throwing } from '../classify/judge.js';
import { scripted } from '../classify/scripted.js';
import { freePort } from '../support/upstream.js';

/** Whatever host is asked for, this goes to a local port where nothing listens. */
async function unreachable() {
  const port = await freePort();
  return Object.assign(new Agent(), { createConnection: () => connect(port, '127.0.0.1') });
}

function firebaseApp(httpAgent) {
  const getAccessToken = async () => ({ access_token: 'dummy', expires_in: 3600 });
  const app = initializeApp({ projectId: 'shop', credential: { getAccessToken }, httpAgent });
  onTestFinished(() => deleteApp(app));
  return app;
}

const token = (claims = {}) =>
  [
    { alg: 'RS256', kid: 'a' },
    { aud: 'shop', iss: 'https://securetoken.google.com/shop', sub: 'bob', ...claims },
    'signature',
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');

test("firebase-admin: a bad token does not count, but Google's missing keys do", async () => {
  const [{ expectThrown }, app] = [await judge(), firebaseApp(await unreachable())];
  const auth = getAuth(app);
  await expectThrown('ignored', {
    malformed: () => auth.verifyIdToken('abc'),
    empty: () => auth.verifyIdToken(''),
    "another project's": () => auth.verifyIdToken(token({ aud: 'Error fetching' })),
    cookie: () => auth.verifySessionCookie('abc'),
    'App Check': () => getAppCheck(app).verifyToken('abc'),
  });
  await expectThrown('failure', { 'no keys': () => auth.verifyIdToken(token()) });
});

test("firebase-admin: the services' answers", async () => {
  // An agent without TLS can reach only the stand-in for the emulator.
  const [{ expectThrown }, app] = [await judge(), firebaseApp(new PlainAgent())];
  onTestFinished(() => void vi.unstubAllEnvs());
  const answer = await scripted(({ port }) => {
    vi.stubEnv('FIREBASE_AUTH_EMULATOR_HOST', `127.0.0.1:${port}`);
    return getAuth(app).getUser('bob');
  });
  const auth = (status, message) => answer(status, { error: { message } });
  const fcm = (code) => throwing((FirebaseMessagingError as any).fromServerError(code));
  await expectThrown('success', {
    'no user': answer(200, {}),
    taken: auth(400, 'EMAIL_EXISTS'),
    disabled: auth(400, 'USER_DISABLED'),
    email: () => getAuth(app).getUserByEmail('abc'),
    message: () => getMessaging(app).send({} as any),
    device: fcm('UNREGISTERED'),
  });
  await expectThrown('failure', {
    crash: auth(500, 'INTERNAL'),
    page: answer(502, '<html>'),
    quota: auth(400, 'QUOTA_EXCEEDED'),
    unavailable: fcm('UNAVAILABLE'),
    rate: fcm('QUOTA_EXCEEDED'),
    unknown: fcm('SOMETHING_NEW'),
  });
});

const because = (code, reason) => ({
  error: { code, message: 'no', errors: [{ reason, message: 'no' }] },
});

test.each([
  ['gaxios', ({ url }, options) => request({ url, ...options })],
  [
    'Cloud Storage',
    ({ url }, options) =>
      new Storage({
        apiEndpoint: url,
        projectId: 'shop',
        retryOptions: { autoRetry: false },
        ...options,
      })
        .bucket('bucket')
        .file('file')
        .getMetadata(),
  ],
])('%s', async (_, call) => {
  const [{ expectThrown, waitAfter }, answer] = [await judge(), await scripted(call)];
  await expectThrown('success', {
    missing: answer(404, because(404, 'notFound')),
    denied: answer(403, because(403, 'forbidden')),
    "one user's drive": answer(403, because(403, 'storageQuotaExceeded')),
    stale: answer(412, because(412, 'conditionNotMet')),
  });
  await expectThrown('failure', {
    user: answer(403, because(403, 'userRateLimitExceeded')),
    project: answer(403, because(403, 'rateLimitExceeded')),
    daily: answer(403, because(403, 'dailyLimitExceeded')),
    down: answer(503, because(503, 'backendError')),
  });
  expect(
    await waitAfter(answer(429, because(429, 'rateLimitExceeded'), { 'retry-after': 3 })),
  ).toBe(3000);
});

test('gaxios: its own timeout counts, and a caller who leaves does not', async () => {
  const { expectThrown } = await judge();
  const answer = await scripted(({ url }, options) => request({ url, ...options }));
  const hang = (options) => answer(0, '', {}, options);
  await expectThrown('failure', {
    timeout: hang({ timeout: 20 }),
    "with Node's fetch": hang({ timeout: 20, fetchImplementation: fetch }),
    'with a signal too': hang({ timeout: 20, signal: new AbortController().signal }),
  });
  await expectThrown('ignored', { left: hang({ signal: AbortSignal.abort() }) });
});

test.each([
  ['axios', ({ url }) => axios.get(url, { proxy: false })],
  ['gaxios', ({ url }) => request({ url })],
  ['got', ({ url }) => got(url, { retry: { limit: 0 } })],
  [
    'Google GenAI',
    ({ url }) =>
      new GoogleGenAI({ apiKey: 'dummy', httpOptions: { baseUrl: url } }).models.generateContent({
        model: 'model',
        contents: 'Hello',
      }),
  ],
])("a RetryInfo's delay is the hint, through %s", async (_, call) => {
  const [{ waitAfter }, answer] = [await judge(), await scripted(call)];
  const body = (retryDelay) => {
    const details = [
      { '@type': 'type.googleapis.com/google.rpc.QuotaFailure' },
      { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay },
    ];
    return { error: { code: 429, message: 'no', status: 'RESOURCE_EXHAUSTED', details } };
  };
  expect(await waitAfter(answer(429, body('34s')))).toBe(34_000);
  expect(await waitAfter(answer(429, [body('1.500s')]))).toBe(1500);
  expect(await waitAfter(answer(429, body('soon')))).toBe(1);
});
