import { createReadStream, readFileSync } from 'node:fs';
import { request } from 'node:http';
import axios from 'axios';
import { protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { begin, outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';
import { circuitWith, host } from './support.js';

const viaFetch = (circuit) => (url, body) =>
  protectFetch(circuit)(url, { method: 'PUT', body, duplex: 'half' });

const viaAxios = (circuit) => (url, body) => {
  const http = axios.create({ proxy: false });
  protectAxios(http, circuit);
  return http.put(url, body);
};

/** Ten users each start an upload to a gateway that forwards it, and go away. */
async function dropUploads(forward) {
  const storage = await host();
  const ended: any[] = [];
  const gateway = await upstream(async (incoming) => {
    ended.push(await outcomeOf(forward(`${storage.url}/200`, incoming)));
  });
  for (let i = 1; i <= 10; i++) {
    const user = request(gateway.url, { method: 'PUT' }).on('error', () => {});
    user.write('half');
    await expect.poll(() => storage.seen.requests, { interval: 5 }).toBe(i);
    user.destroy();
    await expect.poll(() => ended, { interval: 5 }).toHaveLength(i);
  }
  return storage.url;
}

test('a dropped upload is not counted for bare axios inside a call either', async () => {
  const { circuit } = await circuitWith();
  await dropUploads((url, body) => circuit.execute(() => axios.put(url, body, { proxy: false })));
  expect(circuit.snapshot().totals).toMatchObject({ ignored: 10, failures: 0 });
});

describe.each([
  ['protectFetch', viaFetch],
  ['protectAxios', viaAxios],
])('%s', (_, protect) => {
  test('does not count uploads that users drop, and nor does a call around it', async () => {
    const { circuit, registry } = await circuitWith();
    const outer = registry.getOrCreate('outer');
    const url = await dropUploads((url, body) => outer.execute(() => protect(circuit)(url, body)));
    for (const each of [circuit.forKey(url), outer]) {
      expect(each.snapshot().totals).toMatchObject({ ignored: 10, failures: 0 });
    }
  });

  test('counts a host that breaks off an upload', async () => {
    const { circuit } = await circuitWith();
    const { url } = await upstream(({ socket }) => socket.destroy());
    await outcomeOf(protect(circuit)(url, createReadStream(process.execPath, { end: 2 ** 22 })));
    expect(circuit.forKey(url).snapshot().totals).toMatchObject({ ignored: 0, failures: 1 });
  });

  test('gives up its place in the queue when its file is missing', async () => {
    const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1, maxQueue: 1 } });
    const { url, seen } = await host();
    const holder = begin(circuit.forKey(url));
    const error = await outcomeOf(protect(circuit)(url, createReadStream('/no/such/file')));
    expect(error.cause.code).toBe('ENOENT');
    const next = protect(circuit)(`${url}/200`, 'text');
    await holder.succeed();
    expect([(await next).status, seen.requests]).toEqual([200, 1]);
  });

  test('can still answer a user whose upload it refuses to forward', async () => {
    const { circuit } = await circuitWith();
    const storage = await host();
    circuit.forKey(storage.url).trip();
    const gateway = await upstream(async (incoming, response) => {
      const { code } = await outcomeOf(protect(circuit)(storage.url, incoming));
      setImmediate(() => response.end(code));
    });
    const user = request(gateway.url, { method: 'PUT' }).on('error', () => {});
    user.write('half');
    const answer = await new Promise<any>((resolve) => user.on('response', resolve));
    expect(String(await answer.toArray())).toBe('CIRCUIT_OPEN');
  });

  test('lets a refused stream be sent to another host', async () => {
    const { circuit } = await circuitWith();
    const [first, spare, send] = [await host(), await host(), protect(circuit)];
    circuit.forKey(first.url).trip();
    const file = createReadStream(import.meta.filename);
    await send(first.url, file).catch(() => send(`${spare.url}/200`, file));
    expect(spare.received).toMatchObject([{ body: readFileSync(import.meta.filename, 'utf8') }]);
  });
});
