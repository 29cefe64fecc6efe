// The sample shop, in a process of its own. It tells its parent its address, and when it is limited.
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { AppModule } from '../../sample-app/app.module.js';

const [providerUrl, redisUrl, operatorPassword] = process.argv.slice(2) as [string, string, string];
const root = AppModule.with({ providerUrl, redisUrl, operatorPassword });
const app = await NestFactory.create(root, { logger: false, forceCloseConnections: true });
await app.enableShutdownHooks().listen(0, '127.0.0.1');
process.send!(await app.getUrl());
for (const type of ['limited', 'unlimited'] as const) {
  app.get(CircuitBreakerRegistry).on(type, (event) => process.send!(event));
}
