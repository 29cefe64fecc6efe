// Common uses around HTTP calls that need no server of their own.
import { type ArgumentsHost, Catch, Controller, Get } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreaker, CircuitError, currentSignal } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { serve, tick } from '../support/app.js';
import { never, outcomeOf, sleep, timed } from '../support/calls.js';
import { serviceOf } from '../support/services.js';

test.each([
  [() => sleep(50, ['good']), ['good'], 50],
  [never, [], 1925],
])('a page has its optional parts that answer in time (%#)', async (fetchReviews, reviews, ms) => {
  class ProductPage {
    @CircuitBreaker('page', { timeout: '2s' })
    async render() {
      const [product, reviews] = await Promise.all([this.product(), this.reviews()]);
      return { product, reviews };
    }

    @CircuitBreaker('catalog', { timeout: '2s' })
    async product() {
      return sleep(20, 'lamp');
    }

    @CircuitBreaker('reviews', { timeout: '2s', fallback: () => [] })
    async reviews(): Promise<unknown> {
      return fetchReviews();
    }
  }
  const { service } = await serviceOf(ProductPage);
  expect(await timed(service.render())).toEqual([{ product: 'lamp', reviews }, ms]);
});

test('50 callers share one token refresh, which outlives the first of them', async () => {
  let refreshes = 0;
  class Tokens {
    private refreshing?: Promise<string>;

    refresh() {
      return (this.refreshing ??= this.fetchToken().finally(() => (this.refreshing = undefined)));
    }

    @CircuitBreaker('auth', { timeout: '2s', retry: true, detached: true })
    async fetchToken() {
      const signal = currentSignal()!;
      await sleep(100);
      signal.throwIfAborted();
      return `token ${++refreshes}`;
    }

    @CircuitBreaker('api', { signal: (signal) => signal })
    async call(_signal?: AbortSignal) {
      return this.refresh();
    }
  }
  const { service } = await serviceOf(Tokens);
  const first = new AbortController();
  const calls = [first.signal, ...Array(49)].map((signal) => outcomeOf(service.call(signal)));
  await tick(10);
  first.abort('gone');
  await tick(100);
  expect(await Promise.all(calls)).toEqual(['gone', ...Array(49).fill('token 1')]);
});

describe.each([
  ['Express', () => undefined],
  ['Fastify', () => new FastifyAdapter()],
])('on %s, a filter for all errors', (_, adapter) => {
  test.each([true, 'filter', false])(
    'answers 503 with Retry-After (interceptor: %s)',
    async (interceptor) => {
      const reported: unknown[] = [];

      @Catch()
      class AllErrorsFilter extends BaseExceptionFilter {
        override catch(error: unknown, host: ArgumentsHost) {
          if (!(error instanceof CircuitError)) {
            reported.push(error);
          } else if (error.retryAfterMs !== undefined && host.getType() === 'http') {
            const response = host.switchToHttp().getResponse();
            const seconds = Math.max(1, Math.ceil(error.retryAfterMs / 1000));
            if (!response.headersSent) response.header('Retry-After', String(seconds));
          }
          super.catch(error, host);
        }
      }

      @Controller()
      class Shop {
        @Get()
        @CircuitBreaker('dep', { failureThreshold: 1, openDuration: '1h' })
        async get() {
          throw new Error('down');
        }
      }
      const prepare = (app) => app.useGlobalFilters(new AllErrorsFilter(app.getHttpAdapter()));
      const { url } = await serve(
        { interceptor },
        { controllers: [Shop] },
        { adapter: adapter(), prepare },
      );
      const [failed, refused] = [await fetch(url), await fetch(url)];
      expect([failed.status, refused.status, reported]).toEqual([500, 503, [new Error('down')]]);
      expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(3000);
      expect(await refused.json()).toMatchObject({ code: 'CIRCUIT_OPEN' });
    },
  );
});
