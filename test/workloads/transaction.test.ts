import { Injectable } from '@nestjs/common';
import { CallTimeoutError, CircuitBreaker, detached } from 'nestjs-circuit-breaker';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { outcomeOf, sleep } from '../support/calls.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';

describeWithPostgres('a transaction on PostgreSQL', () => {
  let server;
  beforeAll(async () => void (server = await postgresServer()));
  afterAll(() => server.remove());

  @Injectable()
  class Orders {
    pool = new pg.Pool({ connectionString: server.url, max: 1 }).on('error', () => {});

    @CircuitBreaker('db', { failureThreshold: 3, openDuration: 100, successThreshold: 1 })
    async query(client, sql: string) {
      return client.query(sql);
    }

    @CircuitBreaker('db', { timeout: 500 })
    async place(id: number, dawdle: (client) => Promise<unknown>, around = (run) => run()) {
      const client = await this.pool.connect();
      try {
        await this.query(client, 'BEGIN');
        await this.query(client, `INSERT INTO orders VALUES (${id})`);
        await dawdle(client);
        await this.query(client, 'COMMIT');
      } catch (error) {
        await around(() => this.query(client, 'ROLLBACK'));
        throw error;
      } finally {
        client.release();
      }
    }
  }

  async function shop() {
    const { app, registry } = await boot({}, { providers: [Orders] });
    const orders = app.get(Orders);
    onTestFinished(() => orders.pool.end());
    await orders.pool.query('DROP TABLE IF EXISTS orders; CREATE TABLE orders (id int)');
    return { orders, circuit: registry.get('db') };
  }

  test.each([
    ['in a query', (orders) => (client) => orders.query(client, 'SELECT pg_sleep(0.8)'), undefined],
    ['between two queries', () => () => sleep(800), undefined],
    [
      'before a detached rollback',
      () => () => sleep(800).then(() => Promise.reject(new Error())),
      detached,
    ],
  ])(
    "that times out %s is rolled back, and the pool's next user commits only its own",
    async (_, dawdle, around) => {
      const { orders } = await shop();
      expect(await outcomeOf(orders.place(1, dawdle(orders), around))).toBeInstanceOf(
        CallTimeoutError,
      );
      await orders.pool.query('BEGIN; INSERT INTO orders VALUES (2); COMMIT');
      expect((await orders.pool.query('SELECT id FROM orders')).rows).toEqual([{ id: 2 }]);
    },
  );

  test('opens the circuit while the server is stopped, and closes it after', async () => {
    const { orders, circuit } = await shop();
    const place = () => outcomeOf(orders.place(1, async () => {}));
    await server.stop();
    for (let i = 0; i < 3; i++) await place();
    expect(circuit.snapshot()).toMatchObject({
      openedAt: expect.any(String),
      totals: { failures: 3 },
    });
    await server.start();
    await expect.poll(() => place().then(() => circuit.state), { timeout: 10_000 }).toBe('closed');
  });
});
