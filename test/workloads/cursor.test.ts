// The recipe of docs/guides/streaming.md for a source that takes no signal.
import { Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { Pool } from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';

async function query(client, sql) {
  const signal = currentSignal();
  signal?.throwIfAborted();
  const hangUp = () => void client.end();
  signal?.addEventListener('abort', hangUp);
  try {
    return (await client.query(sql)).rows;
  } finally {
    signal?.removeEventListener('abort', hangUp);
  }
}

describeWithPostgres('an export from a cursor', () => {
  let server;
  beforeAll(async () => {
    server = await postgresServer();
  });
  afterAll(() => server.remove());

  async function exporter(idleTimeout) {
    const pool = new Pool({ connectionString: server.url, max: 1 });
    const connections = { opened: 0 };
    pool.on('connect', (client) => {
      connections.opened++;
      client.on('error', () => {});
    });
    onTestFinished(() => pool.end());

    @Injectable()
    class Rows {
      @CircuitBreaker('db', { timeout: '1m', idleTimeout })
      async *of(select) {
        const client = await pool.connect();
        try {
          await query(client, 'BEGIN');
          await query(client, `DECLARE export CURSOR FOR ${select}`);
          for (;;) {
            const rows = await query(client, 'FETCH 100 FROM export');
            if (rows.length === 0) return;
            yield* rows;
          }
        } finally {
          await client.query('ROLLBACK').then(
            () => client.release(),
            () => client.release(true),
          );
        }
      }
    }
    const { app } = await boot({}, { providers: [Rows] });

    async function read(select, most = Infinity) {
      let count = 0;
      for await (const _ of app.get(Rows).of(select)) if (++count === most) break;
      return count;
    }
    return { read, connections };
  }

  const ROWS = 'SELECT generate_series(1, 250)';

  test('that is left half-way gives its connection back for the next', async () => {
    const { read, connections } = await exporter('1m');
    expect([await read(ROWS, 1), await read(ROWS, 150), await read(ROWS)]).toEqual([1, 150, 250]);
    expect(connections.opened).toBe(1);
  });

  test('that hangs half-way loses its connection, and the next export is served', async () => {
    const { read, connections } = await exporter('1s');
    const hanging = 'SELECT pg_sleep((n / 150) * 3600) FROM generate_series(1, 250) n';
    await expect(read(hanging)).rejects.toMatchObject({ name: 'CallTimeoutError' });
    expect(await read(ROWS, 1)).toBe(1);
    expect(connections.opened).toBe(2);
  });
});
