import { Controller, Get, Injectable } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreaker, CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { serve } from '../support/app.js';
import { deferred, sleep } from '../support/calls.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';

describeWithPostgres('the plain decorator around PostgreSQL', () => {
  let server;
  beforeAll(async () => void (server = await postgresServer()));
  afterAll(() => server.remove());

  @Injectable()
  class Database {
    pool = new pg.Pool({ connectionString: server.url, max: 10 }).on('error', () => {});

    @CircuitBreaker('db')
    async query(sql: string, client: pg.Pool | pg.PoolClient = this.pool) {
      return (await client.query(sql)).rows;
    }

    @CircuitBreaker('db')
    async transaction(work: (query: (sql: string) => Promise<unknown>) => Promise<unknown>) {
      const client = await this.pool.connect();
      try {
        await this.query('BEGIN', client);
        await work((sql) => this.query(sql, client));
        await this.query('COMMIT', client);
      } finally {
        client.release();
      }
    }
  }

  @Controller()
  class Shop {
    constructor(
      private readonly db: Database,
      private readonly health: HealthCheckService,
      private readonly circuits: CircuitBreakerHealthIndicator,
    ) {}

    @Get('orders')
    orders() {
      return this.db.query('SELECT id FROM orders');
    }

    @Get('health')
    check() {
      return this.health.check([() => this.circuits.isHealthy('circuits')]);
    }
  }

  async function shop() {
    const metadata = { imports: [TerminusModule], controllers: [Shop], providers: [Database] };
    const { app, url, registry, logs } = await serve({}, metadata);
    const db = app.get(Database);
    onTestFinished(() => db.pool.end());
    await db.query('DROP TABLE IF EXISTS orders; CREATE TABLE orders (id int)');

    /** Sends 50 requests a second until `isOver`. Each gets its `status` once it is answered. */
    async function traffic(isOver: (ms: number) => boolean) {
      const requests: { status?: number; answered: Promise<unknown> }[] = [];
      const startedAt = performance.now();
      while (!isOver(performance.now() - startedAt)) {
        const request: any = {};
        request.answered = fetch(`${url}/orders`).then((response) => {
          request.status = response.status;
          return response.text();
        });
        requests.push(request);
        await sleep(Math.max(0, startedAt + 20 * requests.length - performance.now()));
      }
      return requests;
    }
    const health = async () => ((await (await fetch(`${url}/health`)).json()) as any).details;
    return { db, circuit: registry.get('db'), logs, traffic, health };
  }

  const answersTo = async (requests) => {
    await Promise.all(requests.map(({ answered }) => answered));
    return requests.map(({ status }) => status);
  };

  test("refuses requests while the app's own transaction locks a table, and no slow work", async () => {
    const { db, circuit, logs, traffic, health } = await shop();
    expect(new Set(await answersTo(await traffic((ms) => ms > 400)))).toEqual(new Set([200]));

    const [locked, done] = [deferred(), deferred()];
    const committed = db.transaction(async (query) => {
      await query('LOCK TABLE orders');
      locked.resolve();
      await done.promise;
      await query('INSERT INTO orders VALUES (1)');
    });
    onTestFinished(() => done.resolve());
    await locked.promise;

    const piled = await traffic((ms) => circuit.state !== 'closed' || ms > 10_000);
    expect(circuit.state).not.toBe('closed');
    const later = await traffic((ms) => ms > 1500);
    const { open, halfOpen } = (await health()).circuits;
    expect([...open, ...halfOpen]).toEqual(['db']);
    expect(logs.join()).toContain('calls are not being answered');
    // The others are probes, which join the pile.
    const refused = later.filter(({ status }) => status === 503);
    expect(refused.length / later.length).toBeGreaterThan(0.8);

    done.resolve();
    await committed;
    await traffic((ms) => circuit.state === 'closed' || ms > 3000);
    expect(circuit.state).toBe('closed');
    const statuses = await answersTo([...piled, ...later]);
    expect(new Set(statuses)).toEqual(new Set([200, 503]));
    const { totals } = circuit.snapshot();
    expect([totals.failures, totals.timeouts]).toEqual([0, 0]);
    expect(await db.query('SELECT id FROM orders')).toEqual([{ id: 1 }]);

    await db.transaction((query) => query('SELECT pg_sleep(1)'));
    await Promise.all(Array.from({ length: 1000 }, () => db.query('SELECT pg_sleep(0.005)')));
    expect(circuit.snapshot().totals.refused).toBe(totals.refused);
  });
});
