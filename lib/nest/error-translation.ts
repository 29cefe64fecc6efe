import { Inject, Injectable } from '@nestjs/common';
import { ApplicationConfig } from '@nestjs/core';
import { CircuitBreakerInterceptor } from './circuit-breaker.interceptor.js';
import { CircuitErrorFilter } from './circuit-error.filter.js';
import { ROOT_SETTINGS, type RootSettings } from './root-settings.js';

/**
 * Registers the global interceptor or filter, as the `interceptor` option says. `APP_INTERCEPTOR`
 * and `APP_FILTER` would not do, since `forRootAsync` learns the option after its providers are fixed.
 */
@Injectable()
export class ErrorTranslation {
  constructor(
    @Inject(ROOT_SETTINGS) { interceptor }: RootSettings,
    @Inject(ApplicationConfig) config: ApplicationConfig | undefined,
    @Inject(CircuitErrorFilter) filter: CircuitErrorFilter,
  ) {
    // Early releases of Nest 10 give none to an app without a server.
    if (!config) return;
    if (interceptor === 'filter') config.addGlobalFilter(filter);
    else if (interceptor) config.addGlobalInterceptor(new CircuitBreakerInterceptor());
  }
}
