// Runs inside an installed consumer, on that consumer's Nest.
import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';

class Hello {
  async hello() {
    return 'hello';
  }
}
const decorate = (decorator) => {
  const method = Object.getOwnPropertyDescriptor(Hello.prototype, 'hello');
  Object.defineProperty(
    Hello.prototype,
    'hello',
    decorator(Hello.prototype, 'hello', method) ?? method,
  );
};
decorate(Get());
Controller()(Hello);

const [platform, setting] = process.argv.slice(2);
const imports = [];
if (setting) {
  const { CircuitBreaker, CircuitBreakerModule } = await import('nestjs-circuit-breaker');
  if (setting === 'method') decorate(CircuitBreaker('hello'));
  imports.push(CircuitBreakerModule.forRoot(setting === 'method' ? {} : { interceptor: setting }));
}
const root = { module: class Root {}, imports, controllers: [Hello] };
const adapter = platform === 'Fastify' ? new FastifyAdapter() : new ExpressAdapter();
const app = await NestFactory.create(root, adapter, { logger: false });
await app.listen(0, '127.0.0.1');
process.on('message', () => process.send(process.cpuUsage()));
process.on('disconnect', () => process.exit());
process.send(await app.getUrl());
