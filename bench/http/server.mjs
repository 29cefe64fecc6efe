// Runs inside an installed consumer, on that consumer's Nest.
import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';

class Hello {
  hello() {
    return 'hello';
  }
}
Get()(Hello.prototype, 'hello', Object.getOwnPropertyDescriptor(Hello.prototype, 'hello'));
Controller()(Hello);

const [platform, interceptor] = process.argv.slice(2);
const imports = [];
if (interceptor) {
  const { CircuitBreakerModule } = await import('nestjs-circuit-breaker');
  imports.push(CircuitBreakerModule.forRoot({ interceptor }));
}
const root = { module: class Root {}, imports, controllers: [Hello] };
const adapter = platform === 'Fastify' ? new FastifyAdapter() : new ExpressAdapter();
const app = await NestFactory.create(root, adapter, { logger: false });
await app.listen(0, '127.0.0.1');
process.on('message', () => process.send(process.cpuUsage()));
process.on('disconnect', () => process.exit());
process.send(await app.getUrl());
