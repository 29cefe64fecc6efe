// An app with a BullMQ worker under a quota, and a grace period. It runs until a signal ends it.
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TerminusModule } from '@nestjs/terminus';
import { CircuitBreaker, CircuitBreakerModule } from 'nestjs-circuit-breaker';

const { redisPort, url, grace, postpones } = JSON.parse(process.argv[2]);

@Processor('mail', { concurrency: 5 })
class MailWorker extends WorkerHost {
  @CircuitBreaker('mail', {
    timeout: '10s',
    rateLimit: { limit: 10, per: 250 },
    maxWait: '10m',
    failureThreshold: 5,
    openDuration: '1m',
    fallback: postpones ? undefined : (error) => Promise.reject(error),
  })
  async process() {
    const response = await fetch(`${url}/mail`);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
  }
}

@Controller()
class Routes {
  @Get('slow')
  async slow() {
    await fetch(`${url}/slow`);
  }
}

@Module({
  imports: [
    CircuitBreakerModule.forRoot(),
    TerminusModule.forRoot({ gracefulShutdownTimeoutMs: grace }),
    BullModule.forRoot({ connection: { host: '127.0.0.1', port: redisPort } }),
    BullModule.registerQueue({ name: 'mail' }),
  ],
  controllers: [Routes],
  providers: [MailWorker],
})
class AppModule {
  onModuleDestroy() {
    process.send!('shutting down');
  }
}

const app = await NestFactory.create(AppModule, { logger: ['error'] });
await app.enableShutdownHooks().listen(0, '127.0.0.1');
process.send!(await app.getUrl());
