// What a user's app does: it fails fast, shows that, and recovers.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Injectable, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
  currentSignal,
} from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';

const provider = { url: '', status: 500, requests: 0 };

@Injectable()
export class Payments {
  @CircuitBreaker('payments', { timeout: '5s' })
  async charge(): Promise<Response> {
    return fetch(provider.url, { signal: currentSignal() });
  }
}

@Controller()
class Shop {
  constructor(private readonly payments: Payments) {}

  @Get('pay')
  async pay() {
    return { provider: (await this.payments.charge()).status };
  }
}

const shopWith = ({ imports = [], controllers = [] }: ModuleMetadata) => ({
  module: class AppModule {},
  imports: [
    ...imports,
    CircuitBreakerModule.forRoot({
      circuits: { payments: { failureThreshold: 2, openDuration: '1s', critical: true } },
    }),
    CircuitBreakerAdminModule.register({ path: 'ops', guards: [{ canActivate: () => true }] }),
  ],
  controllers: [Shop, ...controllers],
  providers: [Payments],
});

/** `health` is what that route answers while the circuit is open, half-open and closed. */
export const expectedStory = (health: string[]) => [
  'pay 200 500',
  'pay 200 500',
  'pay 503 CIRCUIT_OPEN Retry-After 1',
  `health ${health[0]}`,
  'ops/circuits/payments 200 open',
  `health ${health[1]}`,
  'pay 200 200',
  'pay 200 200',
  'pay 200 200',
  `health ${health[2]}`,
  'pay 503 CIRCUIT_OPEN',
  'the provider got 5 requests',
];

export async function mainJob(health: ModuleMetadata): Promise<string[]> {
  const server = createServer((_, response) => {
    provider.requests++;
    response.writeHead(provider.status, { connection: 'close' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  provider.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const app = await NestFactory.create(shopWith(health), {
    logger: false,
    forceCloseConnections: true,
  });
  await app.listen(0, '127.0.0.1');

  const story: string[] = [];
  async function visit(...paths: string[]) {
    for (const path of paths) {
      const response = await fetch(`${await app.getUrl()}/${path}`);
      const body: any = await response.json();
      const { status, open = [], halfOpen = [] } = body.details?.circuits ?? {};
      const wait = response.headers.get('retry-after');
      const gist = [body.provider, body.code, body.circuit?.state, status, ...open, ...halfOpen];
      story.push(
        [path, response.status, ...gist, wait && `Retry-After ${wait}`].filter(Boolean).join(' '),
      );
    }
  }

  await visit('pay', 'pay', 'pay', 'health', 'ops/circuits/payments');
  provider.status = 200;
  await sleep(1100);
  await visit('health', 'pay', 'pay', 'pay', 'health');
  app.get(CircuitBreakerRegistry).get('payments').forceOpen('maintenance');
  await visit('pay');
  await app.close();
  server.close();
  return [...story, `the provider got ${provider.requests} requests`];
}
