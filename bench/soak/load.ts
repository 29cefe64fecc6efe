// The customers, in a process of their own. They keep their pace however slow the answers are.
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const RATE = 300;
const TICK = 10;
const PATIENCE = 30_000;

export interface Visit {
  readonly path: string;
  /** 0 for no answer. */
  readonly status: number;
  readonly ms: number;
}

const [url, seconds] = process.argv.slice(2);
const agent = new Agent({ keepAlive: true });

function visit(n: number): Promise<Visit> {
  const stock = `/sellers/s${n % 5000}/stock`;
  const paths = ['/orders', '/recommendations', stock, '/search', '/shipping', '/advice'];
  const path = paths[n % paths.length]!;
  const method = path === '/orders' ? 'POST' : 'GET';
  const sentAt = performance.now();
  return new Promise((resolve) => {
    const end = (status = 0): void => resolve({ path, status, ms: performance.now() - sentAt });
    request(url + path, { method, agent, signal: AbortSignal.timeout(PATIENCE) })
      .on('response', (response) => response.resume().on('end', () => end(response.statusCode)))
      .on('error', () => end())
      .end();
  });
}

const visits: Promise<Visit>[] = [];
const startedAt = performance.now();
process.send!('started');
while (visits.length < RATE * Number(seconds)) {
  const due = Math.min(Number(seconds), (performance.now() - startedAt) / 1000) * RATE;
  while (visits.length < due) visits.push(visit(visits.length));
  await sleep(TICK);
}
process.send!(await Promise.all(visits), () => process.exit());
