// The options that docs/guides/database.md gives for reads.
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { bootBlindToStalls } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';

describeWithPostgres('reads through a pool of 10', () => {
  let server, pool: pg.Pool;
  beforeAll(async () => {
    server = await postgresServer();
    pool = new pg.Pool({ connectionString: server.url }).on('error', () => {});
    await pool.query('CREATE TABLE products (id int); INSERT INTO products VALUES (1)');
  }, 90_000);
  afterAll(async () => {
    await pool.end();
    await server.remove();
  });

  async function read(count, options) {
    const { registry } = await bootBlindToStalls({ circuits: { db: options } });
    const find = async () => (await pool.query('SELECT id FROM products')).rows[0].id;
    const calls = Array.from({ length: count }, () => registry.get('db').execute(find));
    return Promise.all(calls.map(outcomeOf));
  }

  test.each([{}, { timeout: '1m' }])('300 at once are all served (%j)', async (options) => {
    expect(await read(300, options)).toEqual(Array(300).fill(1));
  });

  test('with a timeout, all are answered while their table is still locked', async () => {
    const holder = await pool.connect();
    await holder.query('BEGIN; LOCK products');
    const answers = await read(50, { timeout: 100 });
    holder.release(true);
    expect(answers.map(({ code }) => code)).toEqual(Array(50).fill('TIMEOUT'));
  });
});
