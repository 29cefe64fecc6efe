import { create, createFileRegistry } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import { createClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import { expect, test } from 'vitest';
import { judge } from '../classify/judge.js';
import { scripted } from '../classify/scripted.js';
import { freePort, upstream } from '../support/upstream.js';

const file = create(FileDescriptorProtoSchema, {
  name: 'shop.proto',
  syntax: 'proto3',
  messageType: [{ name: 'Item', field: [{ name: 'id', jsonName: 'id', number: 1, type: 5 }] }],
  service: [{ name: 'Shop', method: [{ name: 'Get', inputType: '.Item', outputType: '.Item' }] }],
});
const Shop = createFileRegistry(file, () => undefined).getService('Shop')!;

const call = ({ url }, options?) =>
  (createClient(Shop, createConnectTransport({ baseUrl: url, httpVersion: '1.1' })) as any).get(
    {},
    options?.(),
  );

test('connect-rpc', async () => {
  const [{ expectThrown, waitAfter }, answer] = [await judge(), await scripted(call)];
  const all = (...codes) => Object.fromEntries(codes.map((code) => [code, answer(400, { code })]));
  const hang = (options) => answer(0, '', {}, options);
  const resetting = await upstream(({ socket }) => socket.destroy());
  const closed = { url: `http://127.0.0.1:${await freePort()}` };

  await expectThrown('success', {
    ...all('invalid_argument', 'not_found', 'already_exists', 'permission_denied'),
    ...all('failed_precondition', 'aborted', 'out_of_range', 'unauthenticated'),
  });
  await expectThrown('ignored', { left: hang(() => ({ signal: AbortSignal.abort() })) });
  await expectThrown('failure', {
    ...all('unknown', 'deadline_exceeded', 'resource_exhausted', 'unimplemented'),
    ...all('internal', 'unavailable', 'data_loss'),
    timeout: hang(() => ({ timeoutMs: 20 })),
    deadline: hang(() => ({ signal: AbortSignal.timeout(20) })),
    reset: () => call(resetting),
    closed: () => call(closed),
  });
  expect(await waitAfter(answer(429, { code: 'resource_exhausted' }, { 'retry-after': 3 }))).toBe(
    3000,
  );
});

test('connect-rpc: a request that cannot be sent says nothing about the server', async () => {
  const [{ expectThrown }, { url }] = [await judge(), await upstream(() => {})];
  const send = (id, options) => () => {
    const transport = createConnectTransport({ baseUrl: url, httpVersion: '1.1', ...options });
    return (createClient(Shop, transport) as any).get({ id });
  };
  await expectThrown('ignored', {
    binary: send('a', {}),
    JSON: send('a', { useBinaryFormat: false }),
    'too large': send(1e9, { writeMaxBytes: 1 }),
  });
});
