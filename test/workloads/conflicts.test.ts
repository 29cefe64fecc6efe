// The recipe of docs/guides/database.md for transactions that conflict.
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { DataSource } from 'typeorm';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';

const isConflict = (error) => ['40001', '40P01'].includes(error.code);

describeWithPostgres('bookings under SERIALIZABLE', () => {
  let server, db: DataSource;
  beforeAll(async () => {
    server = await postgresServer();
    db = await new DataSource({ type: 'postgres', url: server.url }).initialize();
    await db.query('CREATE TABLE shows (id int, taken int); INSERT INTO shows VALUES (1, 0)');
  });
  afterAll(async () => {
    await db.destroy();
    await server.remove();
  });

  test('are all made, and their conflicts count for nothing', async () => {
    let conflicts = 0;

    @Injectable()
    class Seats {
      async book() {
        for (let tries = 1; ; tries++) {
          try {
            return await this.tryToBook();
          } catch (error) {
            if (!isConflict(error) || tries === 10) throw error;
            conflicts++;
            await sleep(Math.random() * 10 * 2 ** tries);
          }
        }
      }

      @CircuitBreaker('db', {
        timeout: '1m',
        cooperative: true,
        classifyError: (error) => (isConflict(error) ? 'success' : undefined),
      })
      async tryToBook() {
        await db.transaction('SERIALIZABLE', (tx) =>
          tx.query('UPDATE shows SET taken = taken + 1 WHERE id = 1'),
        );
      }
    }
    const { app, registry } = await boot({}, { providers: [Seats] });
    await Promise.all(Array.from({ length: 30 }, () => app.get(Seats).book()));

    expect(await db.query('SELECT taken FROM shows')).toEqual([{ taken: 30 }]);
    expect(conflicts).toBeGreaterThan(0);
    expect(registry.get('db').snapshot().totals).toMatchObject({ failures: 0, refused: 0 });
  });
});
