import {
  Controller,
  Get,
  Inject,
  Injectable,
  Module,
  Query,
  Scope,
  UseGuards,
} from '@nestjs/common';
import { LazyModuleLoader, REQUEST } from '@nestjs/core';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import { firstValueFrom, map, Observable, of } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, captureLogs, serve, tick, useFakeTime } from '../support/app.js';
import { begin, boom, deferred, outcomeOf } from '../support/calls.js';

const defaults = { timeout: '5s', failureThreshold: 1 };

@Injectable()
class Payments {
  @CircuitBreaker('payments')
  async charge(amount, currency) {
    if (amount < 0) throw boom;
    return `${amount} ${currency}`;
  }

  refund() {
    return this.charge(-1, 'EUR');
  }
}

async function expectProtected(payments, registry) {
  expect(await payments.charge(5, 'EUR')).toBe('5 EUR');
  expect(await outcomeOf(payments.refund())).toBe(boom);
  expect((await outcomeOf(payments.charge(5, 'EUR'))).code).toBe('CIRCUIT_OPEN');
  expect(registry.get('payments').state).toBe('open');
}

describe('a method is protected', () => {
  class Inherits extends Payments {}
  class Overrides extends Payments {
    override charge(amount, currency) {
      return super.charge(amount, currency);
    }
  }
  class Frozen extends Payments {
    constructor() {
      super();
      Object.freeze(this);
    }
  }

  test.each([
    ['a singleton', { useClass: Payments }],
    ['a request-scoped provider', { useClass: Payments, scope: Scope.REQUEST }],
    ['a transient provider', { useClass: Payments, scope: Scope.TRANSIENT }],
    ["a factory's product", { useFactory: () => new Payments() }],
    ['a value', { useValue: new Payments() }],
    ['a subclass', { useClass: Inherits }],
    ['a subclass that calls super', { useClass: Overrides }],
    ['a frozen instance', { useClass: Frozen }],
  ])('in %s', async (_, provider) => {
    const { app, registry } = await boot(
      { defaults },
      { providers: [{ provide: 'p', ...provider }] },
    );
    await expectProtected(await app.resolve('p'), registry);
  });

  test('in a lazily loaded module', async () => {
    @Module({ providers: [Payments] })
    class Lazy {}
    const { app, registry } = await boot({ defaults });
    const loaded = await app.get(LazyModuleLoader).load(() => Lazy);
    expect(registry.has('payments')).toBe(true);
    await expectProtected(loaded.get(Payments), registry);
  });

  test('in an instance given to bind, on which nothing shows', async () => {
    const { registry } = await boot({ defaults });
    const payments = registry.bind(new Payments());
    expect(Object.assign({}, payments)).toStrictEqual({});
    await expectProtected(payments, registry);
  });

  test('in a service that the options themselves come from', async () => {
    @Module({ providers: [Payments], exports: [Payments] })
    class Shared {}
    const useFactory = async (payments) => (await payments.charge(1, 'EUR'), { defaults });
    captureLogs();
    const app = await Test.createTestingModule({
      imports: [
        CircuitBreakerModule.forRootAsync({ imports: [Shared], inject: [Payments], useFactory }),
      ],
    }).compile();
    await expectProtected(app.get(Payments), app.get(CircuitBreakerRegistry));
  });
});

test("a decorator's circuit can be had in a constructor", async () => {
  const early = {
    provide: 'early',
    inject: [CircuitBreakerRegistry],
    useFactory: (registry) => registry.get('payments'),
  };
  const { app } = await boot({}, { providers: [early, Payments] });
  expect(app.get('early').name).toBe('payments');
});

test('an instance that no app owns calls straight through, with one warning', async () => {
  const mocked = await Test.createTestingModule({ providers: [Payments] })
    .useMocker(() => ({}))
    .compile();
  const { lines } = captureLogs();
  for (const payments of [new Payments(), mocked.get(Payments)]) {
    for (let i = 0; i < 11; i++) expect(await outcomeOf(payments.refund())).toBe(boom);
  }
  expect(lines).toEqual([expect.stringContaining('warn: Payments runs unprotected')]);
});

test('two apps in one process share nothing', async () => {
  const first = await boot({ defaults }, { providers: [Payments] });
  await expectProtected(first.app.get(Payments), first.registry);
  const second = await boot({ defaults }, { providers: [Payments] });
  expect(await second.app.get(Payments).charge(1, 'EUR')).toBe('1 EUR');
  expect((await outcomeOf(first.app.get(Payments).charge(1, 'EUR'))).code).toBe('CIRCUIT_OPEN');
});

test('the four ways to write the decorator name the circuit, and keep name and length', async () => {
  @Injectable()
  class Forms {
    @CircuitBreaker() async bare() {}
    @CircuitBreaker('a') async named() {}
    @CircuitBreaker('b', { timeout: '5ms' }) async both() {}
    @CircuitBreaker({ name: 'c', timeout: '5ms' }) async object() {}
  }
  const { registry, logs } = await boot({ defaults: { adaptive: false } }, { providers: [Forms] });
  expect(
    registry
      .list()
      .map(({ name }) => name)
      .toSorted(),
  ).toEqual(['Forms.bare', 'a', 'b', 'c']);
  expect(logs).toEqual([expect.stringContaining('No timeout is set for "a", "Forms.bare",')]);
  expect([Payments.prototype.charge.name, Payments.prototype.charge.length]).toEqual(['charge', 2]);
});

test('other decorators work above and below ours', async () => {
  const deny = { canActivate: () => false };
  const fired = new Set();
  @Controller()
  class Routes {
    @Get('above') @CircuitBreaker('dep') async above(@Query('q') q) {
      return q;
    }
    @CircuitBreaker('dep') @Get('below') async below(@Query('q') q) {
      return q;
    }
    @Get('guard-above') @UseGuards(deny) @CircuitBreaker('dep') async guardAbove() {}
    @CircuitBreaker('dep') @UseGuards(deny) @Get('guard-below') async guardBelow() {}
  }
  @Injectable()
  class Jobs {
    @Cron('* * * * * *') @CircuitBreaker('cron above') async a() {
      fired.add('a');
    }
    @CircuitBreaker('cron below') @Cron('* * * * * *') async b() {
      fired.add('b');
    }
    @OnEvent('paid') @CircuitBreaker('event above') async c() {
      fired.add('c');
    }
    @CircuitBreaker('event below') @OnEvent('paid') async d() {
      fired.add('d');
    }
  }
  const imports = [ScheduleModule.forRoot(), EventEmitterModule.forRoot()];
  const { app, url, registry } = await serve(
    {},
    { imports, controllers: [Routes], providers: [Jobs] },
  );
  for (const side of ['above', 'below']) {
    expect(await (await fetch(`${url}/${side}?q=hello`)).text()).toBe('hello');
    expect((await fetch(`${url}/guard-${side}`)).status).toBe(403);
  }
  app.get(EventEmitter2).emit('paid');
  await expect.poll(() => fired.size, { timeout: 5000 }).toBe(4);
  expect(registry.list().filter(({ totals }) => totals.successes > 0)).toHaveLength(5);
});

test('overlapping requests each see their own, in method and fallback, and share one circuit', async () => {
  const both = deferred();
  let arrived = 0;
  @Controller({ scope: Scope.REQUEST })
  class Routes {
    constructor(@Inject(REQUEST) private readonly request: any) {}

    @Get()
    @CircuitBreaker('dep', { fallback: 'spare' })
    async get(@Query('who') _who) {
      if (++arrived === 2) both.resolve();
      await both.promise;
      throw new Error(this.request.query.who);
    }

    spare(error, who) {
      return `${error.message} ${who} ${this.request.query.who}`;
    }
  }
  const { url, registry } = await serve({}, { controllers: [Routes] });
  const answers = await Promise.all(
    ['a', 'b'].map(async (who) => (await fetch(`${url}?who=${who}`)).text()),
  );
  expect(answers).toEqual(['a a a', 'b b b']);
  expect(registry.get('dep').snapshot().totals.failures).toBe(2);
});

test('a fallback function has the instance and the arguments', async () => {
  @Injectable()
  class Quotes {
    readonly flat = 5;
    @CircuitBreaker({
      fallback(error, weight) {
        return [error, this.flat * weight];
      },
    })
    async quote(_weight): Promise<unknown> {
      throw boom;
    }
  }
  const { app } = await boot({}, { providers: [Quotes] });
  expect(await app.get(Quotes).quote(3)).toEqual([boom, 15]);
});

describe("a method's kind", () => {
  async function kinds(options = {}) {
    const ran = vi.fn();
    @Injectable()
    class Kinds {
      @CircuitBreaker('dep') annotatedPromise(): Promise<number> {
        return Promise.resolve(ran());
      }
      @CircuitBreaker('dep') annotatedStream(): Observable<number> {
        return of(ran());
      }
      @CircuitBreaker('dep', { returns: 'observable' }) toldStream() {
        return of(ran());
      }
      @CircuitBreaker('dep') promise() {
        return Promise.resolve((ran(), 1));
      }
      @CircuitBreaker('dep') stream() {
        return of((ran(), 1));
      }
      @CircuitBreaker('dep') throws() {
        return of(JSON.parse('{'));
      }
    }
    const { app, registry } = await boot({ defaults: options }, { providers: [Kinds] });
    return { methods: app.get(Kinds), circuit: registry.get('dep'), ran };
  }

  test('is told from its annotation or option, without running it', async () => {
    const { methods, circuit, ran } = await kinds();
    circuit.forceOpen();
    await expect(methods.annotatedPromise()).rejects.toThrow('CIRCUIT_OPEN');
    for (const stream of [methods.annotatedStream(), methods.toldStream()]) {
      expect(stream).not.toHaveProperty('then');
      await expect(firstValueFrom(stream)).rejects.toThrow('CIRCUIT_OPEN');
    }
    expect(ran).not.toHaveBeenCalled();
  });

  test('is learnt from its first result, which runs once and counts once', async () => {
    const { methods, circuit, ran } = await kinds({
      bulkhead: { maxConcurrent: 1 },
      timeout: '1s',
    });
    const stream = methods.stream();
    expect(circuit.snapshot()).toMatchObject({
      totals: { successes: 0, ignored: 0 },
      bulkhead: { active: 0 },
    });
    expect([
      await firstValueFrom(stream),
      await firstValueFrom(stream),
      await methods.promise(),
    ]).toEqual([1, 1, 1]);
    expect([ran.mock.calls.length, circuit.snapshot().totals.successes]).toEqual([3, 3]);
    circuit.forceOpen();
    expect(methods.stream()).not.toHaveProperty('then');
    expect(await outcomeOf(methods.promise())).toHaveProperty('code');
  });

  test('is both while it is unknown and refused', async () => {
    const { methods, circuit, ran } = await kinds();
    circuit.forceOpen();
    await expect(Promise.all([methods.promise(), Promise.resolve()])).rejects.toThrow(
      'CIRCUIT_OPEN',
    );
    expect(await methods.promise().catch((error) => error.code)).toBe('CIRCUIT_OPEN');
    await expect(methods.promise().finally(() => {})).rejects.toThrow('CIRCUIT_OPEN');
    const stream = methods.stream().pipe(map((value) => value + 1));
    await expect(firstValueFrom(stream)).rejects.toThrow('CIRCUIT_OPEN');
    expect(ran).not.toHaveBeenCalled();
    circuit.reset();
    expect(await firstValueFrom(stream)).toBe(2);
  });

  test('is both while it is unknown and queued, or throws', async () => {
    useFakeTime();
    const { methods, circuit, ran } = await kinds({ bulkhead: { maxConcurrent: 1, maxQueue: 2 } });
    const holder = begin(circuit);
    const value = firstValueFrom(methods.stream());
    void methods.promise();
    await holder.succeed();
    await tick();
    expect([await value, ran.mock.calls.length]).toEqual([1, 2]);
    await expect(firstValueFrom(methods.throws())).rejects.toThrow(SyntaxError);
  });
});
