import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { totalsOf } from '../support/services.js';
import { upstream } from '../support/upstream.js';

const circuitOf = async (dep) => (await boot({ circuits: { dep } })).registry.get('dep');

test('answers that arrived during a stall of the event loop are read before any timeout', async () => {
  const server = new Worker(
    `const { parentPort } = require('node:worker_threads');
     const held = [];
     const server = require('node:http').createServer((_, response) => held.push(response) === 20 && parentPort.postMessage(0));
     parentPort.on('message', () => held.forEach((response) => response.end('ok')));
     server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));`,
    { eval: true },
  );
  onTestFinished(() => server.terminate().then(() => {}));
  const [port] = await once(server, 'message');
  const circuit = await circuitOf({ timeout: '2s' });
  const get = ({ signal }) =>
    fetch(`http://127.0.0.1:${port}`, { signal }).then(({ status }) => status);
  const calls = Array.from({ length: 20 }, () => outcomeOf(circuit.execute(get)));
  await once(server, 'message');
  await new Promise(setImmediate);
  server.postMessage('answer');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
  expect(await Promise.all(calls)).toContain(200);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { failures: 0 } });
});

test("a caller's deadline ends a body that stalls after the call has succeeded", async () => {
  const { url } = await upstream((_, response) => response.write('part'));
  const circuit = await circuitOf({});
  const caller = new AbortController();
  const response = await circuit.execute(({ signal }) => fetch(url, { signal }), {
    signal: caller.signal,
  });
  const body = outcomeOf(response.text());
  caller.abort(new DOMException('late', 'TimeoutError'));
  expect([(await body).name, totalsOf(circuit).successes]).toEqual(['TimeoutError', 1]);
});

/** `npm run bench -- pacing` plays the same at full length, and measures the share of the quota used. */
test('calls that wait for a rateLimit get no 429 from a server with that quota', async () => {
  const arrivals: number[] = [];
  const { url } = await upstream((request, response) => {
    const now = performance.now();
    if (request.url !== '/warm') arrivals.push(now);
    response.writeHead(arrivals.filter((at) => at > now - 1000).length > 10 ? 429 : 200).end();
  });
  await Promise.all(Array.from({ length: 10 }, () => fetch(`${url}/warm`)));
  const circuit = await circuitOf({
    rateLimit: { limit: 10, per: '1s' },
    maxWait: '1m',
    retry: true,
  });
  const responses = await Promise.all(
    Array.from({ length: 30 }, () => circuit.execute(() => fetch(url))),
  );
  expect(responses.map(({ status }) => status)).toEqual(Array(30).fill(200));
});
