import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { ExecuteOptions } from 'nestjs-circuit-breaker';
import { processorMs } from '../cost/measure.js';
import { circuitWith } from '../cost/ours.js';
import { percentile, table, whole } from '../report.js';

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** 200 calls at once, to a server that allows 10 in any second. */
async function quota(): Promise<string[]> {
  const served: number[] = [];
  let rejected = 0;
  const url = await serve((_, response) => {
    const now = performance.now();
    const allowed = now - (served.at(-10) ?? -Infinity) >= 1000;
    if (allowed) served.push(now);
    else rejected++;
    response.writeHead(allowed ? 200 : 429).end();
  });
  const rateLimit = { limit: 10, per: '1s' };
  const circuit = await circuitWith({ rateLimit, maxWait: '1m', retry: true, timeout: '2s' });
  await Promise.all(times(200, () => circuit.execute(({ signal }) => fetch(url, { signal }))));
  // The last ten have a second of their own.
  const seconds = (served.at(-1)! - served[0]!) / 1000 + 1;
  return [whole(served.length), whole(rejected), `${((served.length / seconds) * 10).toFixed(1)}%`];
}

/** 5,000 calls by 10 callers, to a server that takes 20 ms, and 1 s for a random 2%. */
async function tail(name: string, options: ExecuteOptions): Promise<string[]> {
  let requests = 0;
  const url = await serve((_, response) => {
    requests++;
    setTimeout(() => response.end(), Math.random() < 0.02 ? 1000 : 20);
  });
  const circuit = await circuitWith({ timeout: '5s' });
  const durations: number[] = [];
  const caller = async (): Promise<void> => {
    for (let i = 0; i < 500; i++) {
      const start = performance.now();
      await circuit.execute(({ signal }) => fetch(url, { signal }), options);
      durations.push(performance.now() - start);
    }
  };
  await Promise.all(times(10, caller));
  const shown = [0.5, 0.99].map((share) => `${whole(percentile(durations, share))} ms`);
  return [name, ...shown, whole(requests)];
}

/** Waiters under a kill switch, which is then lifted. */
async function crowd(waiters: number, keys: number): Promise<string[]> {
  const circuit = await circuitWith({ maxWait: '1h', maxKeys: keys });
  const handles = times(keys, (key) => circuit.forKey(key));
  circuit.forceOpen();
  const heap = (): number => (globalThis.gc!(), process.memoryUsage().heapUsed);
  const before = heap();
  const start = processorMs();
  const calls = times(waiters, (n) => handles[n % keys]!.execute(() => n));
  const queueing = processorMs() - start;
  const bytes = heap() - before;
  const lifted = processorMs();
  circuit.reset();
  await Promise.all(calls);
  const each = ((queueing + processorMs() - lifted) * 1000) / waiters;
  return [whole(waiters), whole(keys), `${each.toFixed(1)} µs`, `${whole(bytes / waiters)} B`];
}

/** Calls in flight on an adaptive circuit, whose callers all leave. */
async function aborted(calls: number): Promise<string[]> {
  const circuit = await circuitWith({ adaptive: true, timeout: '1m' });
  const caller = new AbortController();
  const { signal } = caller;
  const ended = times(calls, () => circuit.execute(() => new Promise(() => {}), { signal }));
  const start = performance.now();
  caller.abort();
  await Promise.allSettled(ended);
  return [whole(calls), `${(((performance.now() - start) * 1000) / calls).toFixed(1)} µs`];
}

// The first crowd only warms up.
await crowd(10_000, 1);
table('maxWait', [
  ['Waiters', 'Keys', 'Processor time for each', 'Memory for each'],
  await crowd(1000, 1),
  await crowd(10_000, 1),
  await crowd(100_000, 1),
  await crowd(1_000_000, 1),
  await crowd(10_000, 10_000),
  await crowd(100_000, 100_000),
]);
table('Aborts', [['Calls', 'Time for each'], await aborted(4000), await aborted(40_000)]);
table('rateLimit', [['Served', '429s', 'Quota used'], await quota()]);
table('hedge', [
  ['Delay', 'p50', 'p99', 'Requests'],
  await tail('none', {}),
  await tail("'auto'", { hedge: { delay: 'auto' } }),
]);
process.exit();
