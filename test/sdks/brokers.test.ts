import { once } from 'node:events';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect as connectNats3 } from '@nats-io/transport-node';
import { connect as connectAmqp } from 'amqplib';
import { Kafka, logLevel } from 'kafkajs';
import { connect as connectNats2 } from 'nats';
import { onTestFinished, test } from 'vitest';
import { judge, throwing } from '../classify/judge.js';
import { describeWith } from '../support/programs.js';
import { freePort } from '../support/upstream.js';
import { startServer } from '../support/server.js';

/** Past the packages' `exports`, for the code with which they make their errors. */
const internal = (path) => createRequire(import.meta.url)(`./node_modules/${path}`);

describeWith('nats-server', 'NATS', () => {
  test.each([
    [2, connectNats2, (connection) => connection.jetstreamManager()],
    [3, connectNats3, jetstreamManager],
  ])('version %i of the client', async (_, connect: any, managerOf: any) => {
    const { expectThrown } = await judge();
    const flags = (port, folder) => ['-a', '127.0.0.1', '-p', `${port}`, '-js', '-sd', folder];
    const { port, remove } = await startServer('nats-server', flags, /Server is ready/);
    onTestFinished(remove);
    const connection = await connect({ servers: `127.0.0.1:${port}`, reconnect: false });
    const manager = await managerOf(connection);
    await manager.streams.add({ name: 'orders', subjects: ['orders'], max_msg_size: 200 });
    connection.subscribe('silent');

    await expectThrown('success', {
      stream: () => manager.streams.info('none'),
      consumer: () => manager.consumers.info('orders', 'none'),
      taken: () => manager.streams.add({ name: 'orders', subjects: ['other'] }),
      stale: () => manager.jetstream().publish('orders', 'a', { expect: { lastSequence: 9 } }),
      large: () => manager.jetstream().publish('orders', 'a'.repeat(300)),
    });
    await expectThrown('ignored', {
      subject: () => connection.publish('', 'a'),
      payload: () => connection.publish('a', new Uint8Array(2 ** 21)),
    });
    await expectThrown('failure', {
      nobody: () => connection.request('nobody'),
      timeout: () => connection.request('silent', '', { timeout: 20 }),
      closed: () => connection.close().then(() => connection.request('a')),
    });
  });
});

/** A broker that opens a channel, and closes it with `replyCode` at the first operation. */
async function amqpBroker(replyCode) {
  const defs = internal('amqplib/lib/defs.js');
  const empty = Buffer.alloc(0);
  const start = {
    serverProperties: {},
    mechanisms: Buffer.from('PLAIN'),
    locales: Buffer.from('en_US'),
  };
  const replies = new Map<number, any>([
    [
      defs.ConnectionStartOk,
      [defs.ConnectionTune, 0, { channelMax: 1, frameMax: 8192, heartbeat: 0 }],
    ],
    [defs.ConnectionOpen, [defs.ConnectionOpenOk, 0, { knownHosts: '' }]],
    [defs.ChannelOpen, [defs.ChannelOpenOk, 1, { channelId: empty }]],
    [
      defs.QueueDeclare,
      [defs.ChannelClose, 1, { replyCode, replyText: 'no', classId: 50, methodId: 10 }],
    ],
    [defs.ConnectionClose, [defs.ConnectionCloseOk, 0, {}]],
  ]);
  const server = createServer((socket) => {
    socket
      .on('error', () => {})
      .on('data', (data: Buffer) => {
        if (data.toString().startsWith('AMQP'))
          return socket.write(defs.encodeMethod(defs.ConnectionStart, 0, start));
        for (let at = 0; at < data.length; at += data.readUInt32BE(at + 3) + 8) {
          const reply = replies.get(data.readUInt32BE(at + 7));
          if (reply) socket.write(defs.encodeMethod(...reply));
        }
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as any).port;
}

test('amqplib', async () => {
  const { expectThrown } = await judge();
  async function check(port) {
    const connection = await connectAmqp(`amqp://127.0.0.1:${port}`);
    onTestFinished(() => connection.close());
    await (await connection.createChannel()).on('error', () => {}).checkQueue('orders');
  }
  const all = (...codes) =>
    Object.fromEntries(codes.map((code) => [code, async () => check(await amqpBroker(code))]));
  await expectThrown('success', all(311, 403, 404, 405, 406));
  await expectThrown('failure', { ...all(506, 541), down: async () => check(await freePort()) });
});

test('kafkajs', async () => {
  const { expectThrown } = await judge();
  const { createErrorFromCode, errorCodes } = internal('kafkajs/src/protocol/error.js');
  const retrier = internal('kafkajs/src/retry/index.js')({ retries: 0 });
  const errorOf = (type) => createErrorFromCode(errorCodes.find((each) => each.type === type).code);
  const all = (...types) =>
    Object.fromEntries(
      types.flatMap((type) => [
        [type, throwing(errorOf(type))],
        [`${type}, through its retries`, () => retrier(throwing(errorOf(type)))],
      ]),
    );
  const brokers = [`127.0.0.1:${await freePort()}`];
  const producer = new Kafka({
    brokers,
    logLevel: logLevel.NOTHING,
    retry: { retries: 0 },
  }).producer();

  await expectThrown(
    'success',
    all(
      'MESSAGE_TOO_LARGE',
      'INVALID_RECORD',
      'INVALID_TOPIC_EXCEPTION',
      'TOPIC_AUTHORIZATION_FAILED',
    ),
  );
  await expectThrown('ignored', {
    topic: () => producer.send({ topic: '', messages: [] }),
    value: () => producer.send({ topic: 'a', messages: [{} as any] }),
  });
  await expectThrown('failure', {
    ...all('NOT_ENOUGH_REPLICAS', 'LEADER_NOT_AVAILABLE', 'KAFKA_STORAGE_ERROR'),
    down: () => producer.connect(),
  });
});
