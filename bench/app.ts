import type { INestApplicationContext, Provider, DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerModule, type CircuitBreakerModuleOptions } from 'nestjs-circuit-breaker';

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
  return NestFactory.createApplicationContext(root, { logger: ['error'] });
}
