// What leans on Nest's insides: features, the filter and both platforms.
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Module, Sse } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import {
  type Circuit,
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import { type Observable, of } from 'rxjs';
import { majorVersionOf } from './versions.js';

@Controller()
class Stock {
  private readonly circuit: Circuit;

  constructor(registry: CircuitBreakerRegistry) {
    this.circuit = registry.get('supplier');
    this.circuit.trip();
  }

  @Get('stock')
  stock() {
    return this.circuit.execute(() => 'plenty');
  }

  @Sse('prices')
  @CircuitBreaker('prices')
  prices(): Observable<{ data: string }> {
    return this.circuit.execute$(() => of({ data: '5' }));
  }
}

@Module({
  imports: [
    CircuitBreakerModule.forFeatureAsync({
      useFactory: () => sleep(20, { supplier: { openDuration: '1h', timeout: '1s' } }),
    }),
  ],
  controllers: [Stock],
})
class StockModule {}

@Module({ imports: [CircuitBreakerModule.forFeature({ supplier: { timeout: '2s' } })] })
class RivalModule {}

const rootOf = (interceptor: string, ...features: (new () => unknown)[]) => ({
  module: class Root {},
  imports: [CircuitBreakerModule.forRoot({ interceptor }), ...features],
});

// Nest 10 sends the headers of an event stream before it subscribes, so a refusal is an event.
const refusedEvents =
  majorVersionOf('@nestjs/core') === 10
    ? 'prices 200 CIRCUIT_OPEN 0 min'
    : 'prices 503 CIRCUIT_OPEN 60 min';

export const expectedSetup = [
  ...Array<string[]>(4).fill(['stock 503 CIRCUIT_OPEN 60 min', refusedEvents]).flat(),
  'Circuit "supplier": timeout is 2000 in the feature RivalModule and 1000 in the feature StockModule, but must have one value.',
];

export async function setupJob(): Promise<string[]> {
  const story: string[] = [];
  const settings = { logger: false, abortOnError: false, forceCloseConnections: true } as const;
  for (const Adapter of [ExpressAdapter, FastifyAdapter]) {
    for (const interceptor of ['true', 'filter']) {
      const app = await NestFactory.create(
        rootOf(interceptor, StockModule),
        new Adapter(),
        settings,
      );
      await app.listen(0, '127.0.0.1');
      for (const path of ['stock', 'prices']) {
        const response = await fetch(`${await app.getUrl()}/${path}`);
        const code = /CIRCUIT_OPEN/.exec(await response.text());
        const minutes = Math.round(Number(response.headers.get('retry-after')) / 60);
        story.push(`${path} ${response.status} ${code} ${minutes} min`);
      }
      await app.close();
    }
  }
  await NestFactory.create(rootOf('true', StockModule, RivalModule), settings).catch(
    (error: Error) => story.push(error.message),
  );
  return story;
}
