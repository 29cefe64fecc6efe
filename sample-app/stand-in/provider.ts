import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Workers } from './workers.js';

const MODES = ['healthy', 'failing', 'hanging'] as const;
export type Mode = (typeof MODES)[number];

const ANSWERS: Record<string, object | undefined> = {
  payments: { status: 'paid' },
  recommendations: ['teapot', 'tea cosy'],
  stock: { available: 12 },
  search: ['green tea'],
  shipping: { days: 2 },
};
const ADVICE = ['Warm ', 'the ', 'pot ', 'first.'];

/** Stands in for the shop's dependencies. `PUT /payments?mode=failing` switches one path. */
export class Provider {
  /** Requests that are hanging, and whose callers are still there. */
  readonly hanging = new Map<ServerResponse, string>();
  /** What `/search` can take. */
  readonly searchers = new Workers(4, 80);
  private readonly modes = new Map<string, Mode>();
  private readonly server = createServer((request, response) => this.route(request, response));

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async listen(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  async close(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  set(path: string, mode: Mode): void {
    this.modes.set(path, mode);
    for (const [response, waitingFor] of this.hanging) {
      if (waitingFor === path && mode !== 'hanging') this.answer(path, response);
    }
  }

  private route(request: IncomingMessage, response: ServerResponse): void {
    const { pathname, searchParams } = new URL(request.url ?? '', this.url);
    if (request.method === 'PUT') this.switch(pathname, searchParams.get('mode'), response);
    else if (pathname === '/search') this.searchers.take(() => this.answer(pathname, response));
    else this.answer(pathname, response);
  }

  private switch(pathname: string, wanted: string | null, response: ServerResponse): void {
    const mode = MODES.find((known) => known === wanted);
    if (mode) this.set(pathname, mode);
    else response.statusCode = 400;
    response.end(mode ? `${pathname} is ${mode}\n` : `mode must be one of ${MODES.join(', ')}\n`);
  }

  private answer(path: string, response: ServerResponse): void {
    const mode = this.modes.get(path) ?? 'healthy';
    if (mode === 'hanging') {
      // A stream hangs part-way.
      if (path === '/advice') response.write(ADVICE[0]);
      this.hanging.set(response, path);
      response.on('close', () => this.hanging.delete(response));
      return;
    }
    this.hanging.delete(response);
    if (path === '/advice' && mode === 'healthy') return void advise(response);
    const answer = ANSWERS[path.split('/')[1] ?? ''];
    response.statusCode = mode === 'failing' ? 500 : answer ? 200 : 404;
    response.end(JSON.stringify(response.statusCode === 200 ? answer : {}));
  }
}

async function advise(response: ServerResponse): Promise<void> {
  for (const word of ADVICE) {
    response.write(word);
    await sleep(100);
  }
  response.end();
}
