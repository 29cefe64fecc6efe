import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import { Logger, LoggerModule } from 'nestjs-pino';
import { expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { fail } from '../support/calls.js';

test("logs: 'json' gives nestjs-pino a line's text and its facts as fields", async () => {
  @Controller()
  class Routes {
    @Get()
    @CircuitBreaker('stock', { failureThreshold: 1, key: () => 'acme\n"%s' })
    async get() {
      throw new Error('down');
    }
  }
  const lines: any[] = [];
  const stream = { write: (line) => lines.push(JSON.parse(line)) };
  const imports = [
    LoggerModule.forRoot({ pinoHttp: [{}, stream] }),
    CircuitBreakerModule.forRoot({ logs: ' JSON' }),
  ];
  const root = { module: class Root {}, imports, controllers: [Routes] };
  const app = await NestFactory.create(root, { bufferLogs: true, forceCloseConnections: true });
  app.useLogger(app.get(Logger));
  await app.listen(0, '127.0.0.1');
  onTestFinished(() => app.close());

  await fetch(await app.getUrl());
  app.get(CircuitBreakerRegistry).get('stock').forceOpen('maintenance');

  expect(lines.filter(({ context }) => context === 'CircuitBreaker')).toMatchObject([
    { level: 30, event: 'notice', msg: expect.stringContaining('No timeout is set') },
    {
      level: 40,
      event: 'opened',
      circuit: 'stock',
      key: 'acme\n"%s',
      trigger: 'failures-in-a-row',
      lastFailure: { message: 'down' },
      msg: expect.stringContaining('opened'),
      req: { method: 'GET' },
    },
    { level: 40, event: 'action', circuit: 'stock', action: 'force-open', reason: 'maintenance' },
  ]);
});

test.each([
  ['text', 2],
  ['true', 2],
  [false, 0],
  ['0', 0],
])('logs: %j writes %i sentences, and the history is kept', async (form, count) => {
  const { registry, logs } = await boot({ logs: form, circuits: { dep: { failureThreshold: 1 } } });
  await fail(registry.get('dep'));
  expect(logs).toEqual(Array(count).fill(expect.stringContaining('"dep"')));
  expect(await registry.history()).toMatchObject([{ type: 'opened' }]);
});
