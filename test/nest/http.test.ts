import {
  Catch,
  Controller,
  Get,
  HttpException,
  Injectable,
  Param,
  ParseIntPipe,
  Sse,
  UseFilters,
  UseInterceptors,
} from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreaker, CircuitBreakerInterceptor, currentSignal } from 'nestjs-circuit-breaker';
import { concat, defer, NEVER, Observable, of, switchMap, timer } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { serve } from '../support/app.js';
import { begin, never, sleep } from '../support/calls.js';

@Catch(HttpException)
class OwnFilter {
  catch(error, host) {
    host.switchToHttp().getResponse().status(error.getStatus()).send({ own: error.code });
  }
}

@Injectable()
class Service {
  @CircuitBreaker('secret')
  async ok() {
    return 'ok';
  }

  @CircuitBreaker('secret', { timeout: 10 })
  hang(): Promise<unknown> {
    return never();
  }

  @CircuitBreaker('secret')
  events(): Observable<unknown> {
    return of({ data: 'hello' });
  }
}

@Controller()
class Routes {
  constructor(private readonly service: Service) {}

  @Get('ok') ok() {
    return this.service.ok();
  }
  @Get('hang') hang() {
    return this.service.hang();
  }
  @Get('filtered') @UseFilters(OwnFilter) filtered() {
    return this.service.ok();
  }
  @Sse('events') events() {
    return this.service.events();
  }
  @Sse('later') later() {
    return concat(of({ data: 'first' }), timer(20).pipe(switchMap(() => this.service.events())));
  }
}

const aborted: unknown[] = [];

@Controller('routed')
@CircuitBreaker('secret', { timeout: 300 })
@UseInterceptors(CircuitBreakerInterceptor)
class Routed {
  constructor(private readonly service: Service) {}

  @Get('plain/:id') plain(@Param('id', ParseIntPipe) id) {
    return { id };
  }
  @Get('nested') nested() {
    return this.service.ok();
  }
  @Get('own') @CircuitBreaker('own') async own() {
    return 'own';
  }
  @Get('hang') async hang() {
    await sleep(1);
    currentSignal()!.addEventListener('abort', () => aborted.push(true));
    return defer(() => NEVER);
  }
}

@Controller('default')
@CircuitBreaker()
class Named extends Routed {}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  async function shop(options = {}) {
    const { url, registry, logs } = await serve(
      {
        defaults: { timeout: '5s', openDuration: '90s', bulkhead: { maxConcurrent: 1 } },
        ...options,
      },
      { controllers: [Routes, Routed, Named], providers: [Service] },
      { adapter: new Adapter() },
    );
    const get = async (path) => {
      const response = await fetch(`${url}/${path}`);
      const body = await response.text();
      expect(body).not.toContain('secret');
      expect(logs.filter((line) => line.startsWith('error'))).toEqual([]);
      return { status: response.status, retryAfter: response.headers.get('retry-after'), body };
    };
    return { get, registry, circuit: registry.get('secret') };
  }
  const answer = (status, code, retryAfter: string | null = null) => ({
    status,
    retryAfter,
    body: expect.stringContaining(`"code":"${code}"`),
  });

  test('each error has its status and code, and Retry-After where a time is known', async () => {
    const { get, circuit } = await shop();
    const holder = begin(circuit);
    expect(await get('ok')).toEqual(answer(503, 'BULKHEAD_FULL'));
    await holder.succeed();
    expect(await get('hang')).toEqual(answer(504, 'TIMEOUT'));
    circuit.trip();
    expect(await get('ok')).toEqual(answer(503, 'CIRCUIT_OPEN', '90'));
    circuit.forceOpen();
    expect(await get('ok')).toEqual(answer(503, 'CIRCUIT_OPEN'));
  });

  test("the app's own filter keeps working", async () => {
    const { get, circuit } = await shop();
    circuit.trip();
    expect(await get('filtered')).toEqual({
      status: 503,
      retryAfter: '90',
      body: '{"own":"CIRCUIT_OPEN"}',
    });
  });

  test('without the global interceptor, only a decorated class sets Retry-After', async () => {
    const { get, circuit } = await shop({ interceptor: 'false' });
    circuit.trip();
    expect(await get('ok')).toEqual(answer(503, 'CIRCUIT_OPEN'));
    expect(await get('routed/plain/1')).toEqual(answer(503, 'CIRCUIT_OPEN', '90'));
  });

  test('a stream of events answers 503 before it begins, and an error event after', async () => {
    const { get, circuit } = await shop();
    expect((await get('events')).body).toContain('data: hello');
    circuit.trip();
    expect(await get('events')).toEqual(answer(503, 'CIRCUIT_OPEN', '90'));
    expect((await get('later')).body).toMatch(/data: first[^]*event: error[^]*CIRCUIT_OPEN/);
  });

  test('a decorated class counts each request once, and leaves a decorated handler alone', async () => {
    const { get, circuit, registry } = await shop();
    await Promise.all([get('routed/own'), get('default/plain/1')]);
    expect([(await get('routed/plain/1')).body, (await get('routed/plain/x')).status]).toEqual([
      '{"id":1}',
      400,
    ]);
    expect(circuit.snapshot().totals).toMatchObject({ successes: 1, ignored: 1 });
    expect(registry.get('Named').snapshot().totals.successes).toBe(1);
    circuit.forceOpen();
    expect((await get('routed/own')).body).toBe('own');
  });

  test("a decorated class's timeout aborts the handler's signal", async () => {
    const { get } = await shop();
    aborted.length = 0;
    expect([await get('routed/hang'), aborted]).toEqual([answer(504, 'TIMEOUT'), [true]]);
  });

  test('a controller and its service on one circuit and one slot recover from half-open', async () => {
    const { get, circuit } = await shop();
    circuit.configure({ openDuration: 1 });
    circuit.trip();
    await expect.poll(() => circuit.state).toBe('half-open');
    for (let i = 0; i < 4; i++) expect((await get('routed/nested')).body).toBe('ok');
    expect(circuit.state).toBe('closed');
  });
});
