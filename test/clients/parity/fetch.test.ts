import { PassThrough, Readable } from 'node:stream';
import { protectFetch } from 'nestjs-circuit-breaker';
import * as undici from 'undici';
import { describe, test } from 'vitest';
import { outcomeOf } from '../../support/calls.js';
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

const put = (fetch, url, body, more = {}) => fetch(url, { method: 'PUT', body, ...more });
const stream = (fetch, url, body) => put(fetch, url, body, { duplex: 'half' });
const bytes = () => new Uint8Array([0, 1, 2, 255, 254, 253]);

const body =
  (make, change: any = () => {}) =>
  (fetch, url) =>
    changing(make(), (value) => put(fetch, url, value), change);
const headers = (make, change) => (fetch, url) =>
  changing(make(), (headers) => fetch(url, { headers }), change);
const init = (options) => (fetch, url) => fetch(url, options);
const header = (name, value) => init({ method: 'PUT', body: 'text', headers: { [name]: value } });

class Options {
  #token = 'bob';
  get method() {
    return 'DELETE';
  }
  get headers() {
    return { Authorization: this.#token };
  }
}

const repeatable = casesOf({
  'no options': init(undefined),
  'null options': init(null),
  HEAD: init({ method: 'head' }),
  'a 404': (fetch, url) => fetch(`${url}/404`),
  'a POST with a key': init({ method: 'POST', body: 'a', headers: [['Idempotency-Key', 'k']] }),
  'a URL': (fetch, url) => changing(new URL(`${url}/?a=é#b`), fetch, (url) => (url.search = 'c')),

  text: body(() => 'é😀'),
  'empty text': body(() => ''),
  'a number': body(() => 0),
  'a Buffer': body(
    () => Buffer.from('pooled'),
    (buffer) => buffer.fill(0),
  ),
  'part of an array': body(
    () => bytes().subarray(2, 5),
    (array) => array.fill(0),
  ),
  'a Uint16Array': body(
    () => new Uint16Array([1, 65_535]),
    (array) => array.fill(0),
  ),
  'a DataView': body(
    () => new DataView(bytes().buffer, 1, 3),
    (view) => view.setUint8(0, 9),
  ),
  'an ArrayBuffer': body(
    () => bytes().buffer,
    (buffer) => new Uint8Array(buffer).fill(0),
  ),
  'a Blob': body(() => new Blob(['a,b'], { type: 'text/csv' })),
  URLSearchParams: body(
    () => new URLSearchParams('a=1&a=é'),
    (params) => params.set('a', '2'),
  ),
  FormData: body(form, (data) => data.delete('file')),
  'an object that becomes text': body(
    () => ['bob'],
    (list) => list.push('carol'),
  ),

  'headers in an object': headers(
    () => ({ 'X-User': 'bob', n: 1 }),
    (all) => (all['X-User'] = 'carol'),
  ),
  'a header that is a list': headers(
    () => ({ a: ['bob'] }),
    (all) => all.a.push('carol'),
  ),
  Headers: headers(
    () => new Headers({ 'X-User': 'bob' }),
    (all) => all.set('x-user', 'carol'),
  ),
  "undici's Headers": headers(
    () => new undici.Headers({ a: 'bob' }),
    (all) => all.delete('a'),
  ),
  'headers in pairs': headers(
    () => [
      ['A', '1'],
      ['A', '2'],
    ],
    (all) => (all[0][1] = '3'),
  ),
  'headers in a Map': headers(
    () => new Map([['a', 'bob']]),
    (all) => all.clear(),
  ),
  'headers from an iterator': headers(
    () => new Map([['a', 'bob']]).entries(),
    () => {},
  ),

  'changed options': (fetch, url) =>
    changing(
      { method: 'PUT', body: 'a' },
      (init) => fetch(url, init),
      (init) => (init.body = 'b'),
    ),
  'inherited options': init(Object.create({ method: 'PUT', body: 'a', headers: { a: 'b' } })),
  'options from getters': init(new Options()),
  'frozen options': init(Object.freeze({ headers: Object.freeze({ a: 'b' }), cache: 'no-store' })),

  'a Request': (fetch, url) =>
    changing(new Request(url, { headers: { 'X-User': 'bob' } }), fetch, (request) =>
      request.headers.set('x-user', 'carol'),
    ),
  'a Request and options': (fetch, url) =>
    put(fetch, new Request(url, { headers: { a: 'b' }, referrer: url }), 'a', { headers: {} }),
  'a Request as the options': (fetch, url) =>
    fetch(url, new Request(`${url}/404`, { method: 'DELETE', headers: { a: 'b' } })),

  'a 302': (fetch, url) => fetch(`${url}/302`),
  'a 303': (fetch, url) => put(fetch, `${url}/303`, 'text'),
  'a 307': (fetch, url) => put(fetch, `${url}/307`, 'text'),
  'a manual redirect': (fetch, url) => fetch(`${url}/302`, { redirect: 'manual' }),
});

const oneShot = casesOf(
  {
    'a POST': (fetch, url) =>
      changing(
        { user: 'bob' },
        (headers) => fetch(url, { method: 'POST', headers }),
        (all) => (all.user = 'carol'),
      ),
    'a file': (fetch, url, { file }) => stream(fetch, url, file()),
    'a web stream': (fetch, url, { file }) => stream(fetch, url, Readable.toWeb(file())),
    'a generator': (fetch, url) => stream(fetch, url, chunks()),
    'a Request with a body': (fetch, url) => fetch(new Request(url, { method: 'PUT', body: 'a' })),
    'a Request with a stream': (fetch, url, { file }) =>
      fetch(stream((url, init) => new Request(url, init), url, Readable.toWeb(file()))),
    'a Request with a body as the options': (fetch, url) =>
      fetch(url, new Request(url, { method: 'PUT', body: 'a' })),
  },
  { once: true },
);

const breaking =
  (wrap) =>
  (fetch, url, { arrived }) => {
    const source = new PassThrough();
    source.write('half');
    void arrived.then(() => source.destroy(dropped()));
    return stream(fetch, url, wrap(source));
  };

const broken = casesOf(
  {
    'aborted before': init({ signal: AbortSignal.abort() }),
    'aborted at once': (fetch, url) => fetch(`${url}/hang`, { signal: abortAt(0, 'left') }),
    'aborted in flight': (fetch, url, { arrived }) =>
      fetch(`${url}/hang`, { signal: abortAt(arrived) }),
    "aborted by a Request's signal": (fetch, url, { arrived }) => {
      const request = new Request(`${url}/hang`, { signal: abortAt(arrived) });
      // A Request follows its signal only for as long as it is held.
      return fetch(request).finally(() => request);
    },
    'aborted in an upload': (fetch, url, { arrived }) => {
      const source = new PassThrough();
      source.write('half');
      return put(fetch, url, source, { duplex: 'half', signal: abortAt(arrived) });
    },
    'aborted in the answer': async (fetch, url) => {
      const caller = new AbortController();
      const text = (await fetch(`${url}/endless`, { signal: caller.signal })).text();
      caller.abort();
      return text;
    },

    'a missing file': (fetch, url, { file }) => stream(fetch, url, file('/no/such/file')),
    'a dropped upload': breaking((source) => source),
    'a dropped web stream': breaking((source) => Readable.toWeb(source)),
    'a generator that throws': (fetch, url) => stream(fetch, url, chunks(dropped())),

    'Transfer-Encoding': header('Transfer-Encoding', 'chunked'),
    Expect: header('Expect', '100-continue'),
    Upgrade: header('Upgrade', 'websocket'),
    'Keep-Alive': header('Keep-Alive', 'timeout=5'),
    'a stale Content-Length': header('Content-Length', '99'),
    'a bad header name': header('a b', 'c'),
    'a bad header value': header('a', 'b\nc'),
    'half a header': init({ headers: [['a']] }),
    'no duplex': (fetch, url) => put(fetch, url, chunks()),
    'a GET with a body': init({ body: 'text' }),
    'a bad method': init({ method: 'a b' }),
    'a forbidden method': init({ method: 'TRACE' }),
    'a bad option': init({ redirect: 'never' }),
    'a cache mode that needs another mode': init({ cache: 'only-if-cached' }),
    'a relative URL': (fetch) => fetch('/200'),
    'an unknown scheme': (fetch, url) => fetch(url.replace('http', 'ftp')),
    credentials: (fetch, url) => fetch(url.replace('//', '//user:dummy@')),
    'a locked stream': (fetch, url) => {
      const locked = new Blob(['a']).stream();
      locked.getReader();
      return stream(fetch, url, locked);
    },
    'a used Request': async (fetch, url) => {
      const request = new Request(url, { method: 'PUT', body: 'a' });
      await request.text();
      return fetch(request);
    },
  },
  { broken: true },
);

/** The bare fetch of Node 24 drops this referrer and refuses this signal, and ours does neither. */
const ofNode20 = process.version.startsWith('v20.') && {
  ...casesOf({
    'a Request with a referrer': (fetch, url) =>
      fetch(new Request(url, { referrer: `${url}/from`, referrerPolicy: 'origin' })),
  }),
  ...casesOf(
    {
      "aborted by a polyfill's signal": (fetch, url, { arrived }) =>
        fetch(`${url}/hang`, { signal: polyfilledAbortAt(arrived) }),
    },
    { broken: true },
  ),
};

async function summarize(answer) {
  if (!(answer instanceof Response)) {
    const { constructor, name, message, cause } = answer;
    return { constructor, name, message, cause: cause?.code ?? cause?.message };
  }
  const { status, statusText, url, redirected, type, headers } = answer;
  const text = await outcomeOf(answer.text());
  return { status, statusText, url, redirected, type, headers: [...headers], text };
}

describe.each(Object.entries({ ...repeatable, ...oneShot, ...broken, ...ofNode20 }))(
  '%s',
  (_, request) => {
    test.each(MODES)('is as with bare fetch when %s', (mode) =>
      expectParity(mode, request, { bare: fetch, protect: protectFetch, summarize }),
    );
  },
);
