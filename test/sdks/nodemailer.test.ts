import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { createTransport } from 'nodemailer';
import { onTestFinished, test } from 'vitest';
import { judge } from '../classify/judge.js';
import { freePort } from '../support/upstream.js';

/** An SMTP server that accepts all but the line that starts with `refused`. */
async function smtpServer(refused, reply) {
  const server = createServer((socket) => {
    let inMessage = false;
    socket.on('error', () => {}).write('220 ready\r\n');
    createInterface(socket)
      .on('error', () => {})
      .on('line', (line) => {
        if (inMessage && line !== '.') return;
        inMessage = line === 'DATA';
        socket.write(
          `${line.startsWith(refused) ? reply : inMessage ? '354 go on' : '250 ok'}\r\n`,
        );
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as any).port;
}

const send = (port, mail = {}) =>
  createTransport({ host: '127.0.0.1', port }).sendMail({
    from: 'a@example.com',
    to: 'b@example.com',
    text: 'c',
    ...mail,
  });
const replying = (refused, reply, mail?) => async () =>
  send(await smtpServer(refused, reply), mail);

test('nodemailer', async () => {
  const { expectThrown } = await judge();
  await expectThrown('success', {
    mailbox: replying('RCPT', '550 5.1.1 No such user'),
    'no enhanced code': replying('RCPT', '553 Bad address'),
    full: replying('RCPT', '452 4.2.2 Mailbox full'),
    large: replying('.', '552 5.3.4 Message too large'),
  });
  await expectThrown('ignored', {
    nobody: replying('none', '', { to: '' }),
    attachment: replying('none', '', { attachments: [{ path: '/no/such/file' }] }),
  });
  await expectThrown('failure', {
    closing: replying('MAIL', '421 4.3.2 Shutting down'),
    local: replying('RCPT', '451 4.3.0 Local error'),
    daily: replying('DATA', '550 5.4.5 Daily user sending limit exceeded'),
    rate: replying('.', '454 Throttling failure: Maximum sending rate exceeded'),
    down: async () => send(await freePort()),
  });
});
