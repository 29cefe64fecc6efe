import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export const QUOTA = { limit: 100, per: 1000 };

export interface Provider {
  readonly url: string;
  /** When each request that was within the quota arrived. */
  readonly served: number[];
  readonly rejected: number[];
  close(): void;
}

/** A server that answers 429 if the last second holds its limit already. Others take `answerMs`. */
export async function startProvider(answerMs: number): Promise<Provider> {
  const served: number[] = [];
  const rejected: number[] = [];
  const server = createServer(({ url }, response) => {
    const now = performance.now();
    if (url === '/warm-up') return void setTimeout(() => response.end(), 100);
    const isFull = (served.at(-QUOTA.limit) ?? -Infinity) > now - QUOTA.per;
    (isFull ? rejected : served).push(now);
    if (isFull) response.writeHead(429).end();
    else setTimeout(() => response.end(), answerMs);
  });
  server.keepAliveTimeout = 60_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, served, rejected, close: () => server.close().closeAllConnections() };
}
