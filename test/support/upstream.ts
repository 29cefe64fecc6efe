import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** A real HTTP dependency on a free loopback port. */
export async function upstream(handler) {
  const seen = { requests: 0, cutOff: 0 };
  const server = createServer((request, response) => {
    seen.requests++;
    response.on('close', () => (seen.cutOff += Number(!response.writableFinished)));
    handler(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as any;
  const close = () => {
    server.closeAllConnections();
    return new Promise<void>((resolve) => server.close(() => resolve()));
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${port}`, port, seen, close };
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as any;
  await once(server.close(), 'close');
  return port;
}
