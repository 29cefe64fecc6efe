import { once } from 'node:events';
import { ClsPluginTransactional, Transactional, TransactionHost } from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { Inject, Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { ClsModule } from 'nestjs-cls';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';
import { totalsOf } from '../support/services.js';

const DEBIT = 'UPDATE accounts SET cents = cents - 10 WHERE id = 1';
const CREDIT = 'UPDATE accounts SET cents = cents + 10 WHERE id = 2';
const [WHOLE, ABSENT] = [
  [90, 110],
  [100, 100],
];

const cooperative = { timeout: 300, cooperative: true };
const retry = { attempts: 5, delay: 0 };

async function untilCancelled() {
  const signal = currentSignal()!;
  if (!signal.aborted) await once(signal, 'abort');
}
const slowAndStops = () => untilCancelled().then(() => currentSignal()!.throwIfAborted());
const onlyOnce = (step) => {
  let calls = 0;
  return () => calls++ === 0 && step();
};

describeWithPostgres('a cooperative transaction on PostgreSQL', () => {
  let server, db: DataSource, pool: pg.Pool;
  beforeAll(async () => {
    server = await postgresServer();
    db = await new DataSource({ type: 'postgres', url: server.url }).initialize();
    // `end()` resolves before its connections have closed, so they may still hear the server stop.
    pool = new pg.Pool({ connectionString: server.url }).on('error', () => {});
  });
  afterAll(async () => {
    await Promise.all([db.destroy(), pool.end()]);
    await server.remove();
  });
  beforeEach(async () => {
    await pool.query(`DROP TABLE IF EXISTS accounts; CREATE TABLE accounts (id int, cents int);
      INSERT INTO accounts VALUES (1, 100), (2, 100)`);
  });

  const balances = async () =>
    (await pool.query('SELECT cents FROM accounts ORDER BY id')).rows.map(({ cents }) => cents);

  async function start(Bank) {
    const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
    const providers = [{ provide: DataSource, useFactory: () => db }];
    const imports = [{ module: class Database {}, providers, exports: [DataSource] }];
    const cls = ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ imports, adapter })] });
    const { app, registry } = await boot({}, { imports: [cls], providers: [Bank] });
    return { bank: app.get(Bank), registry };
  }

  const withSignal = (options) => ({ ...cooperative, signal: (_, signal) => signal, ...options });

  function decorated(options, order) {
    const [outer, inner]: any[] = order([
      CircuitBreaker('db', withSignal(options)),
      Transactional(),
    ]);
    @Injectable()
    class Bank {
      constructor(@Inject(TransactionHost) private readonly host: any) {}

      @outer
      @inner
      async transfer(between) {
        await this.host.tx.query(DEBIT);
        await between();
        await this.host.tx.query(CREDIT);
        return 'sent';
      }
    }
    return Bank;
  }

  const BANKS = {
    'above @Transactional()': (options) => decorated(options, (both) => both),
    'below @Transactional()': (options) => decorated(options, (both) => both.reverse()),
    "around TypeORM's transaction()"(options) {
      @Injectable()
      class Bank {
        @CircuitBreaker('db', withSignal(options))
        async transfer(between) {
          await db.transaction(async (manager) => {
            await manager.query(DEBIT);
            await between();
            await manager.query(CREDIT);
          });
          return 'sent';
        }
      }
      return Bank;
    },
    'around the bare driver'(options) {
      @Injectable()
      class Bank {
        @CircuitBreaker('db', withSignal(options))
        async transfer(between) {
          // Holding the signal keeps the rollback from being rejected in its place.
          currentSignal();
          const client = await pool.connect();
          let broken = false;
          try {
            await this.query(client, 'BEGIN');
            await this.query(client, DEBIT);
            await between();
            await this.query(client, CREDIT);
            await this.query(client, 'COMMIT');
            return 'sent';
          } catch (error) {
            await this.query(client, 'ROLLBACK').catch(() => (broken = true));
            throw error;
          } finally {
            client.release(broken);
          }
        }

        @CircuitBreaker('db', { timeout: 300 })
        async query(client, sql) {
          return client.query(sql);
        }
      }
      return Bank;
    },
  };

  describe.each(Object.keys(BANKS))('with @CircuitBreaker() %s', (kind) => {
    test.each([
      ['goes on', untilCancelled, 'sent', WHOLE],
      ['stops', slowAndStops, 'TIMEOUT', ABSENT],
    ])('that times out and %s is as its caller is told', async (_, between, told, expected) => {
      const { bank } = await start(BANKS[kind]({}));
      const outcome = await outcomeOf(bank.transfer(between));
      expect([outcome.code ?? outcome, await balances()]).toEqual([told, expected]);
    });

    test.each([
      ['goes on', untilCancelled, 'sent', WHOLE],
      ['stops', slowAndStops, 'gone', ABSENT],
    ])('whose caller leaves, and that %s, is as told', async (_, step, told, expected) => {
      const { bank } = await start(BANKS[kind]({ timeout: '1m' }));
      const caller = new AbortController();
      const between = () => (caller.abort('gone'), step());
      const outcome = await outcomeOf(bank.transfer(between, caller.signal));
      expect([outcome, await balances()]).toEqual([told, expected]);
    });
  });

  const safeToRepeat = Object.keys(BANKS).filter((kind) => !kind.startsWith('below'));

  describe.each(safeToRepeat)('with @CircuitBreaker() %s', (kind) => {
    test.each([
      ['goes on', untilCancelled],
      ['stops', slowAndStops],
    ])('and retry, whose first attempt times out and %s, is made once', async (_, step) => {
      const { bank } = await start(BANKS[kind]({ retry }));
      expect([await bank.transfer(onlyOnce(step)), await balances()]).toEqual(['sent', WHOLE]);
    });

    test('and a fallback has been rolled back when that runs', async () => {
      const { bank } = await start(BANKS[kind]({ fallback: balances }));
      expect([await bank.transfer(slowAndStops), await balances()]).toEqual([ABSENT, ABSENT]);
    });

    test('and retry, whose COMMIT lands after the timeout, is made once', async () => {
      await pool.query(`CREATE OR REPLACE FUNCTION dawdle() RETURNS trigger
          AS 'BEGIN PERFORM pg_sleep(0.4); RETURN NULL; END' LANGUAGE plpgsql;
        CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON accounts INITIALLY DEFERRED
          FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION dawdle()`);
      const { bank, registry } = await start(BANKS[kind]({ retry }));
      expect([await bank.transfer(() => {}), await balances()]).toEqual(['sent', WHOLE]);
      expect(totalsOf(registry.get('db')).timeouts).toBeGreaterThan(0);
    });
  });
});
