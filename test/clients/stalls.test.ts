import { CallTimeoutError, protectFetch } from 'nestjs-circuit-breaker';
import * as undici from 'undici';
import { expect, test } from 'vitest';
import { tick, useFakeTime } from '../support/app.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';
import { circuitWith, host } from './support.js';

const READS = ['json', 'text', 'arrayBuffer', 'blob', 'formData', 'bytes'].filter(
  (name) => name in Response.prototype,
);

/** A response in fake time, whose body comes as the test says. */
async function scripted(options, circuitOptions = {}) {
  useFakeTime();
  const { circuit } = await circuitWith(circuitOptions);
  let body;
  const stream = new ReadableStream({ start: (controller) => void (body = controller) });
  const fetch = async () => new Response(stream);
  const response = await protectFetch(circuit, { ...options, fetch })('http://127.0.0.1/');
  const write = (text) => body.enqueue(Buffer.from(text));
  return { response, write, end: () => body.close() };
}

test.each([
  ['the global', fetch],
  ["undici's", undici.fetch],
])('a stalled body rejects a read by %s fetch, and frees its connection', async (_, fetch: any) => {
  const { circuit } = await circuitWith();
  const closed = deferred();
  const { url } = await upstream((_, response) => {
    response.on('close', closed.resolve).write('[');
  });
  const response = await protectFetch(circuit, { timeout: 500, fetch })(url);
  const error = await outcomeOf(response.json());
  expect(error).toBeInstanceOf(CallTimeoutError);
  expect(error).toMatchObject({ circuit: 'http', key: url, timeoutMs: 500 });
  await closed.promise;
});

test.each(READS)("%s() of a clone rejects too, by the circuit's timeout", async (name) => {
  const { response } = await scripted({}, { timeout: '2s' });
  const read = outcomeOf(response.clone()[name]());
  await tick(2000);
  expect(await read).toMatchObject({ code: 'TIMEOUT', timeoutMs: 2000 });
});

test('a body that keeps coming is read to its end, however late the read begins', async () => {
  const { response, write, end } = await scripted({ timeout: '2s' });
  await tick(60_000);
  const read = response.json();
  for (const part of ['[', '1', ',', '2', ']']) {
    await tick(1999);
    write(part);
    await tick();
  }
  end();
  expect(await read).toEqual([1, 2]);
});

test.each([
  ['as a stream', { timeout: '2s' }, ({ body }) => new Response(body).text()],
  ['with timeout: false', { timeout: false }, (response) => response.text()],
])('a body that is read %s may pause', async (_, options, readAll) => {
  const { response, write, end } = await scripted(options, { timeout: '2s' });
  const read = readAll(response);
  await tick(60_000);
  write('late');
  end();
  expect(await read).toBe('late');
});

test.each(READS)('%s() gives what it gives without the circuit, also twice', async (name) => {
  const { circuit } = await circuitWith({ timeout: '10s' });
  const { url } = await upstream((request, response) => {
    response.writeHead(200, { 'content-type': 'application/x-www-form-urlencoded' });
    if (request.url === '/empty') return response.end();
    const bytes = Buffer.from('\uFEFF"é=1"');
    response.write(bytes.subarray(0, 5), () => response.end(bytes.subarray(5)));
  });
  async function plain(value) {
    if (value instanceof Blob) return [value.type, await value.text()];
    return value instanceof FormData ? [...value] : value;
  }
  async function readTwice(response) {
    const first = await plain(await outcomeOf(response[name]()));
    return [first, response.bodyUsed, await outcomeOf(response[name]())];
  }
  for (const path of ['/', '/empty']) {
    const expected = await readTwice(await fetch(url + path));
    expect(await readTwice(await protectFetch(circuit)(url + path))).toEqual(expected);
  }
});

test("the caller's signal still aborts a read", async () => {
  const { circuit } = await circuitWith({ timeout: '10s' });
  const { url } = await host();
  const caller = new AbortController();
  const response = await protectFetch(circuit)(`${url}/200/endless`, { signal: caller.signal });
  const read = outcomeOf(response.text());
  caller.abort();
  expect(await read).toMatchObject({ name: 'AbortError' });
});
