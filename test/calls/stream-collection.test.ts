import { once } from 'node:events';
import { get } from 'node:http';
import { Readable } from 'node:stream';
import { Controller, Get, Injectable, Req, StreamableFile } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { boot, serve, tick, useFakeTime } from '../support/app.js';
import { boom, outcomeOf } from '../support/calls.js';
import { collectGarbage, drain } from '../support/services.js';

const COUNT = 10;

async function expectCollected(references: WeakRef<object>[]) {
  expect(references).toHaveLength(COUNT);
  const alive = async () => {
    await collectGarbage();
    return references.filter((reference) => reference.deref()).length;
  };
  // The engine may keep the latest for a while, in a register or a cache.
  await expect.poll(alive, { timeout: 5000 }).toBeLessThanOrEqual(1);
}

@Injectable()
class Exports {
  @CircuitBreaker('db', { signal: (request) => request.caller?.signal })
  async *rows(request) {
    for (let row = 0; row < request.rows; row++) yield 'x'.repeat(16_384);
    if (request.fails) throw boom;
  }
}

describe.each([
  ['no policy', {}],
  ['policies', { adaptive: true, timeout: '1h', bulkhead: { maxConcurrent: 100 } }],
])('with %s, a stream whose argument holds its reader is collected', (_, db) => {
  test.each([
    ['once it is read to its end', ({ reader }) => drain(reader)],
    ['once it has failed', (request) => drain(Object.assign(request, { fails: true }).reader)],
    ['once it is left half-read', ({ reader }) => reader.next().then(() => reader.return())],
    [
      'once its caller has aborted it',
      ({ reader, caller }) => reader.next().then(() => caller.abort()),
    ],
    ['once it is refused', ({ reader }, circuit) => (circuit.forceOpen(), drain(reader))],
  ])('%s', async (__, use) => {
    const { app, registry } = await boot({ circuits: { db } }, { providers: [Exports] });
    async function exportOnce() {
      const request: any = { rows: 3, caller: new AbortController() };
      request.reader = app.get(Exports).rows(request);
      await outcomeOf(use(request, registry.get('db')));
      return new WeakRef(request);
    }
    await expectCollected(await Promise.all(Array.from({ length: COUNT }, exportOnce)));
    await expect.poll(() => registry.get('db').snapshot().bulkhead?.active ?? 0).toBe(0);
  });

  test('a minute after it was dropped half-read', async () => {
    const { app, registry } = await boot({ circuits: { db } }, { providers: [Exports] });
    useFakeTime();
    async function dropOne() {
      const request: any = { rows: 3, caller: new AbortController() };
      request.reader = app.get(Exports).rows(request);
      await request.reader.next();
      return new WeakRef(request);
    }
    const requests = await Promise.all(Array.from({ length: COUNT }, dropOne));
    await tick(60_000);
    vi.useRealTimers();
    await expectCollected(requests);
    expect(registry.get('db').snapshot().bulkhead?.active ?? 0).toBe(0);
  });
});

test.each([
  ['reads it all', 3, (response) => once(response.resume(), 'end')],
  ['leaves half-way', Infinity, (response) => once(response.destroy(), 'close')],
])('a request for a StreamableFile is collected when its client %s', async (_, rows, read) => {
  const requests: WeakRef<object>[] = [];
  @Controller()
  class Downloads {
    constructor(private readonly exports: Exports) {}

    @Get()
    download(@Req() request) {
      requests.push(new WeakRef(Object.assign(request, { rows })));
      return new StreamableFile(Readable.from(this.exports.rows(request)));
    }
  }
  const { url } = await serve({}, { providers: [Exports], controllers: [Downloads] });
  for (let i = 0; i < COUNT; i++) {
    const [response] = await once(get(url, { agent: false }), 'response');
    await outcomeOf(read(response));
  }
  await expectCollected(requests);
});
