import { randomInt } from 'node:crypto';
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

// Each worker has its own ports, below those that the system gives to `listen(0)` and to clients.
// So no other test takes a port that is meant to be closed, or whose server is yet to start.
const PORTS_PER_WORKER = 1000;
const FIRST_PORT = 12_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 20) * PORTS_PER_WORKER;
let offset = randomInt(PORTS_PER_WORKER);

export async function freePort() {
  const port = FIRST_PORT + (offset++ % PORTS_PER_WORKER);
  const server = createServer();
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (error: any) {
    if (error.code === 'EADDRINUSE') return freePort();
    throw error;
  }
  await once(server.close(), 'close');
  return port;
}
