import type { INestApplicationContext, Provider, DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerModule, type CircuitBreakerModuleOptions } from 'nestjs-circuit-breaker';

const unseeded = Math.random;
let seeded = unseeded;
let booting = 0;

/** Nest draws random numbers for its ids, more or fewer by what ran before. They must not come from a simulation's. */
async function withUnseededRandom<T>(run: () => Promise<T>): Promise<T> {
  if (booting++ === 0) [seeded, Math.random] = [Math.random, unseeded];
  try {
    return await run();
  } finally {
    if (--booting === 0) Math.random = seeded;
  }
}

export function boot(
  options: CircuitBreakerModuleOptions,
  providers: Provider[] = [],
  imports: DynamicModule[] = [],
  module = CircuitBreakerModule,
): Promise<INestApplicationContext> {
  const root: DynamicModule = {
    module: class Root {},
    imports: [module.forRoot(options), ...imports],
    providers,
  };
  return withUnseededRandom(() =>
    NestFactory.createApplicationContext(root, { logger: ['error'] }),
  );
}
