import { Injectable } from '@nestjs/common';
import mysql from 'mysql2/promise';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { DataSource } from 'typeorm';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { describeWithMariadb, mariadbServer } from '../support/mariadb.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';
import { totalsOf } from '../support/services.js';

const retry = { attempts: 10, delay: 20 };

async function onPostgres() {
  const server = await postgresServer();
  const extra = { options: '-c deadlock_timeout=20' };
  return { server, db: new DataSource({ type: 'postgres', url: server.url, extra }) };
}

async function onMariadb() {
  const server = await mariadbServer();
  const address = { host: '127.0.0.1', port: server.port };
  const admin = await mysql.createConnection(address);
  await admin.query('CREATE DATABASE shop');
  await admin.end();
  return { server, db: new DataSource({ type: 'mariadb', ...address, database: 'shop' }) };
}

const conflicts = (start: typeof onPostgres | typeof onMariadb) => () => {
  let server, db: DataSource;
  beforeAll(async () => {
    ({ server, db } = await start());
    await db.initialize();
    await db.query('CREATE TABLE counters (id int PRIMARY KEY, n int)');
    await db.query('INSERT INTO counters VALUES (1, 0), (2, 0)');
  }, 90_000);
  afterAll(async () => {
    await db.destroy();
    await server.remove();
  });
  beforeEach(() => db.query('UPDATE counters SET n = 0'));

  const counts = async () =>
    (await db.query('SELECT n FROM counters ORDER BY id')).map(({ n }) => n);

  async function serviceOf(Service) {
    const { app, registry } = await boot({}, { providers: [Service] });
    return { service: app.get(Service), circuit: registry.get('db') };
  }

  test('30 SERIALIZABLE bookings of one row all commit', async () => {
    @Injectable()
    class Seats {
      @CircuitBreaker('db', { retry })
      async book() {
        await db.transaction('SERIALIZABLE', async (tx) => {
          const [{ n }] = await tx.query('SELECT n FROM counters WHERE id = 1');
          await tx.query(`UPDATE counters SET n = ${n + 1} WHERE id = 1`);
        });
      }
    }
    const { service, circuit } = await serviceOf(Seats);
    await Promise.all(Array.from({ length: 30 }, () => service.book()));

    expect(await counts()).toEqual([30, 0]);
    expect(totalsOf(circuit)).toMatchObject({ successes: 30, failures: 0, refused: 0 });
    expect(totalsOf(circuit).retries).toBeGreaterThan(10);
  }, 60_000);

  /** Two transactions that each lock one row, and then want the other's. */
  async function deadlock(ofTransaction) {
    const locked = { 1: deferred(), 2: deferred() };
    @Injectable()
    class Counters {
      @CircuitBreaker('db', ofTransaction)
      async addToBoth(first, second) {
        await db.transaction(async (tx) => {
          await this.add(tx, first);
          locked[first].resolve();
          await locked[second].promise;
          await this.add(tx, second);
        });
      }

      @CircuitBreaker('db', { retry })
      async add(tx, id) {
        await tx.query(`UPDATE counters SET n = n + 1 WHERE id = ${id}`);
      }
    }
    const { service, circuit } = await serviceOf(Counters);
    const answers = await Promise.all(
      [service.addToBoth(1, 2), service.addToBoth(2, 1)].map(outcomeOf),
    );
    return { errors: answers.filter(Boolean), totals: totalsOf(circuit) };
  }

  test.each([{ cooperative: true }, { adaptive: true }])(
    'a deadlock in a statement repeats its whole transaction (%j)',
    async (options) => {
      const { errors, totals } = await deadlock({ ...options, retry });
      expect([errors, await counts()]).toEqual([[], [2, 2]]);
      expect(totals).toMatchObject({ retries: 1, failures: 0 });
    },
  );

  test('a transaction with no retry gets the deadlock, and leaves nothing behind', async () => {
    const { errors } = await deadlock({ cooperative: true });
    expect(errors.map(({ message }) => message)).toEqual([expect.stringMatching(/deadlock/i)]);
    expect(await counts()).toEqual([1, 1]);
  });
};

describeWithPostgres('conflicts on PostgreSQL', conflicts(onPostgres));
describeWithMariadb('conflicts on MariaDB', conflicts(onMariadb));
