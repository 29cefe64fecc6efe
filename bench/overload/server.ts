import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dependency } from '../drills/dependency.js';
import { seeded, worldOf } from '../drills/world.js';
import { OVERLOAD, realClock } from './setting.js';

const world = worldOf(OVERLOAD, seeded(1));
const send = dependency(world, realClock());

const server = createServer((_, response) => {
  const call = { hangs: false, fails: false, serviceMs: world.serviceMs(0) };
  send(call, (status) => response.writeHead(status).end());
});
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => {
  process.send!((server.address() as AddressInfo).port);
});
process.on('disconnect', () => process.exit());
