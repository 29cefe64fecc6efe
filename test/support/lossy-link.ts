import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** A link to Redis that can lose the answer to one request, and with it the connection. */
export async function lossyLink(target) {
  const state = { losing: '', lost: 0 };
  const server = createServer((near) => {
    const far = connect(target, '127.0.0.1');
    let doomed = false;
    near.on('data', (data) => {
      doomed ||= state.losing !== '' && data.includes(state.losing);
      if (doomed) state.losing = '';
      far.write(data);
    });
    far.on('data', (data) => (doomed ? (state.lost++, near.destroy()) : near.write(data)));
    for (const socket of [near, far]) {
      socket.setNoDelay().on('error', () => {});
      socket.on('close', () => (near.destroy(), far.destroy()));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return {
    port: (server.address() as any).port,
    loseAnswerTo: (text) => (state.losing = text),
    lost: () => state.lost,
  };
}
