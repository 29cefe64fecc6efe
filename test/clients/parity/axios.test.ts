import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import axios, { AxiosHeaders } from 'axios';
import { protectAxios } from 'nestjs-circuit-breaker';
import { describe, test } from 'vitest';
import {
  abortAt,
  casesOf,
  changing,
  chunks,
  dropped,
  expectParity,
  form,
  MODES,
  polyfilledAbortAt,
} from './harness.js';

const body =
  (make, change: any = () => {}, config = {}) =>
  (http, url) =>
    changing(make(), (data) => http.put(url, data, config), change);
const option = (name, make, change) => (http, url) =>
  changing(make(), (value) => http.get(url, { [name]: value }), change);
const config = (config) => (http, url) => http({ url, ...config });

const repeatable = casesOf({
  'no options': config({}),
  'a 404': (http, url) => http.get(`${url}/404`),
  'an accepted 404': (http, url) => http.get(`${url}/404`, { validateStatus: null }),
  'a POST with a key': config({ method: 'post', data: 'a', headers: { 'Idempotency-Key': 'k' } }),
  'a base URL': (http, url) => http.get('200?a=1#b', { baseURL: url, params: { c: "é'" } }),

  text: body(() => 'é😀'),
  'no body': body(() => undefined),
  JSON: body(
    () => ({ user: { name: 'bob' } }),
    (data) => (data.user.name = 'carol'),
  ),
  'an ArrayBuffer': body(
    () => new Uint8Array([1, 255]).buffer,
    (data) => new Uint8Array(data).fill(0),
  ),
  'a Uint8Array': body(
    () => new Uint8Array([1, 255]),
    (data) => data.fill(0),
  ),
  'a Buffer': body(() => Buffer.from('pooled')),
  'a Blob': body(() => new Blob(['a,b'], { type: 'text/csv' })),
  URLSearchParams: body(
    () => new URLSearchParams('a=1&a=é'),
    (data) => data.set('a', '2'),
  ),
  FormData: body(form, (data) => data.delete('file')),
  'no Content-Type': body(() => 'a', undefined, { headers: { 'Content-Type': false } }),

  'headers in an object': option(
    'headers',
    () => ({ 'X-User': 'bob', list: ['a'] }),
    (all) => {
      all['X-User'] = 'carol';
      all.list.push('b');
    },
  ),
  AxiosHeaders: option(
    'headers',
    () => new AxiosHeaders({ a: 'bob' }),
    (all) => all.set('a', 'carol'),
  ),
  'a header named like a method': config({ headers: { link: '<a>', common: { a: 'b' } } }),
  credentials: option(
    'auth',
    () => ({ username: 'bob', password: 'dummy' }),
    (auth) => (auth.username = 'carol'),
  ),
  'params in an object': option(
    'params',
    () => ({ at: new Date(0), list: [{ a: 1 }] }),
    (params) => {
      params.at.setTime(1);
      params.list[0].a = 2;
    },
  ),
  'params in URLSearchParams': option(
    'params',
    () => new URLSearchParams('a=1'),
    (all) => all.set('a', '2'),
  ),
  'params that are empty at first': option(
    'params',
    () => new URLSearchParams(),
    (all) => all.set('a', '2'),
  ),
  'a serializer': config({ params: { a: 1 }, paramsSerializer: ({ a }) => `b=${a}` }),

  'an answer as bytes': config({ responseType: 'arraybuffer' }),
  'an answer as a stream': config({ responseType: 'stream' }),
  'a 302': (http, url) => http.get(`${url}/302`),
  'a 307': (http, url) => http.put(`${url}/307`, 'text'),
  'a redirect that is not followed': (http, url) => http.get(`${url}/302`, { maxRedirects: 0 }),
});

const oneShot = casesOf(
  {
    'a POST': (http, url) =>
      changing(
        { a: 1 },
        (data) => http.post(url, data),
        (data) => data.a++,
      ),
    'a file': (http, url, { file }) => http.put(url, file()),
    'a file with a listener for progress': (http, url, { file }) =>
      http.put(
        url,
        file().on('data', () => {}),
      ),
    'a generated stream': (http, url) => http.put(url, Readable.from(chunks())),
  },
  { once: true },
);

const halfUpload = (http, url, options = {}) => {
  const source = new PassThrough();
  source.write('half');
  return { source, call: http.put(url, source, options) };
};
const cancelAt = (moment) => new axios.CancelToken((cancel) => moment.then(() => cancel('left')));

const broken = casesOf(
  {
    'aborted before': config({ signal: AbortSignal.abort() }),
    'aborted in flight': (http, url, { arrived }) =>
      http.get(`${url}/hang`, { signal: abortAt(arrived) }),
    'cancelled in flight': (http, url, { arrived }) =>
      http.get(`${url}/hang`, { cancelToken: cancelAt(arrived) }),
    "aborted by a polyfill's signal": (http, url, { arrived }) =>
      http.get(`${url}/hang`, { signal: polyfilledAbortAt(arrived) }),
    'aborted in an upload': (http, url, { arrived }) =>
      halfUpload(http, url, { signal: abortAt(arrived) }).call,

    'a dropped upload': (http, url, { arrived }) => {
      const { source, call } = halfUpload(http, url);
      void arrived.then(() => source.destroy(dropped()));
      return call;
    },

    maxBodyLength: config({ method: 'put', data: 'text', maxBodyLength: 1 }),
    'maxBodyLength for a stream': (http, url) =>
      http.put(url, Readable.from(chunks()), { maxBodyLength: 4 }),
    'a bad header name': config({ headers: { 'a b': 'c' } }),
    'a bad method': config({ method: 'a b' }),
    'a relative URL': (http) => http.get('/200'),
    'no URL': (http) => http({}),
    'an unknown scheme': (http, url) => http.get(url.replace('http', 'ftp')),
  },
  { broken: true },
);

/** What only the adapter for node:http accepts, or refuses in a way that can be told. */
const ofHttpAdapter = {
  ...casesOf(
    {
      'the form-data package': (http, url) =>
        http.putForm(url, { name: 'é', file: Buffer.from('a') }),
    },
    { once: true },
  ),
  ...casesOf(
    {
      // The fetch adapter words these by whether it had reached `fetch`.
      'aborted at once': (http, url) => http.get(`${url}/hang`, { signal: abortAt(0) }),
      'cancelled at once': (http, url) =>
        http.get(`${url}/hang`, { cancelToken: cancelAt(Promise.resolve()) }),
      'a missing file': (http, url, { file }) => http.put(url, file('/no/such/file')),
      'a missing file in a form': (http, url, { file }) =>
        http.putForm(url, { file: file('/no/such/file') }),
      'a body of no known kind': config({ method: 'put', data: 1, transformRequest: [] }),
      'a bad option': config({ httpVersion: 3 }),
      'a serializer that throws': config({ params: {}, paramsSerializer: () => JSON.parse('{') }),
    },
    { broken: true },
  ),
};

async function summarize(answer) {
  const { constructor, name, code, message } = answer;
  const { status, statusText, headers, data, config } = answer.response ?? answer;
  const streamed = data instanceof Readable || data instanceof ReadableStream;
  return {
    error: { constructor, name, code, message, cancelled: axios.isCancel(answer) },
    response: { status, statusText, headers, data: streamed ? await text(data) : data },
    request: { url: config?.url, method: config?.method },
  };
}

describe.each([
  ['http', { ...repeatable, ...oneShot, ...broken, ...ofHttpAdapter }],
  ['fetch', { ...repeatable, ...oneShot, ...broken }],
])('with the %s adapter', (adapter, cases) => {
  const create = () => axios.create({ adapter, proxy: false });
  function protect(circuit, options) {
    const http = create();
    protectAxios(http, circuit, options);
    return http;
  }
  describe.each(Object.entries(cases))('%s', (_, request) => {
    test.each(MODES)('is as with bare axios when %s', (mode) =>
      expectParity(mode, request, { bare: create(), protect, summarize }),
    );
  });
});
