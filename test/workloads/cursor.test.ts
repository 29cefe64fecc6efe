// What docs/guides/streaming.md advises for a source that takes no signal.
import { Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { Pool } from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';

describeWithPostgres('an export from a cursor', () => {
  let server;
  beforeAll(async () => {
    server = await postgresServer();
  });
  afterAll(() => server.remove());

  async function exporter(patienceMs) {
    const pool = new Pool({ connectionString: server.url, max: 1 });
    const connections = { opened: 0 };
    pool.on('error', () => {});
    pool.on('connect', (client) => {
      connections.opened++;
      client.on('error', () => {});
    });
    onTestFinished(() => pool.end());

    @Injectable()
    class Rows {
      @CircuitBreaker('db', { timeout: '1m', idleTimeout: patienceMs })
      async *of(select) {
        const signal = currentSignal();
        const client = await pool.connect();
        let timer;
        const hangUpSoon = () => (timer = setTimeout(() => void client.end(), patienceMs));
        signal?.addEventListener('abort', hangUpSoon);
        try {
          signal?.throwIfAborted();
          await client.query('BEGIN');
          await client.query(`DECLARE export CURSOR FOR ${select}`);
          for (;;) {
            const { rows } = await client.query('FETCH 100 FROM export');
            if (rows.length === 0) return;
            yield* rows;
          }
        } finally {
          let broken = false;
          await client.query('ROLLBACK').catch(() => (broken = true));
          signal?.removeEventListener('abort', hangUpSoon);
          clearTimeout(timer);
          client.release(broken);
        }
      }
    }
    const { app } = await boot({}, { providers: [Rows] });

    async function read(select, most = Infinity) {
      let count = 0;
      for await (const _ of app.get(Rows).of(select)) if (++count === most) break;
      return count;
    }
    return { rows: app.get(Rows), read, connections };
  }

  const ROWS = 'SELECT generate_series(1, 250)';

  test('that is left half-way gives its connection back for the next', async () => {
    const { read, connections } = await exporter(60_000);
    expect([await read(ROWS, 1), await read(ROWS, 150), await read(ROWS)]).toEqual([1, 150, 250]);
    expect(connections.opened).toBe(1);
  });

  test('that is left during a query gives its connection back too', async () => {
    const { rows, read, connections } = await exporter(60_000);
    const stream = rows.of(ROWS);
    for (let i = 0; i < 100; i++) await stream.next();
    await Promise.all([stream.next(), stream.return(undefined)]);
    expect(await read(ROWS)).toBe(250);
    expect(connections.opened).toBe(1);
  });

  test('that hangs half-way loses its connection, and the next export is served', async () => {
    const { read, connections } = await exporter(1000);
    const hanging = 'SELECT pg_sleep((n / 150) * 3600) FROM generate_series(1, 250) n';
    await expect(read(hanging)).rejects.toMatchObject({ name: 'CallTimeoutError' });
    expect(await read(ROWS, 1)).toBe(1);
    expect(connections.opened).toBe(2);
  });
});
