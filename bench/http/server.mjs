// Runs inside an installed consumer, on that consumer's Nest.
import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerModule } from 'nestjs-circuit-breaker';

class Hello {
  hello() {
    return 'hello';
  }
}
Get()(Hello.prototype, 'hello', Object.getOwnPropertyDescriptor(Hello.prototype, 'hello'));
Controller()(Hello);

const imports = [CircuitBreakerModule.forRoot({ interceptor: process.argv[2] })];
const root = { module: class Root {}, imports, controllers: [Hello] };
const app = await NestFactory.create(root, { logger: false });
await app.listen(0, '127.0.0.1');
process.send(await app.getUrl());
