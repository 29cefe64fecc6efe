import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';

const MODES = ['healthy', 'failing', 'hanging'] as const;
export type Mode = (typeof MODES)[number];

const ANSWERS: Record<string, object | undefined> = {
  payments: { status: 'paid' },
  recommendations: ['teapot', 'tea cosy'],
  stock: { available: 12 },
};

/** Stands in for the shop's dependencies. `PUT /payments?mode=failing` switches one path. */
export class Provider {
  /** Requests that are hanging, and whose callers are still there. */
  readonly hanging = new Map<ServerResponse, string>();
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
    if (request.method !== 'PUT') return this.answer(pathname, response);
    const mode = MODES.find((known) => known === searchParams.get('mode'));
    if (mode) this.set(pathname, mode);
    else response.statusCode = 400;
    response.end(mode ? `${pathname} is ${mode}\n` : `mode must be one of ${MODES.join(', ')}\n`);
  }

  private answer(path: string, response: ServerResponse): void {
    const mode = this.modes.get(path) ?? 'healthy';
    if (mode === 'hanging') {
      this.hanging.set(response, path);
      response.on('close', () => this.hanging.delete(response));
      return;
    }
    this.hanging.delete(response);
    const answer = ANSWERS[path.split('/')[1] ?? ''];
    response.statusCode = mode === 'failing' ? 500 : answer ? 200 : 404;
    response.end(JSON.stringify(response.statusCode === 200 ? answer : {}));
  }
}
