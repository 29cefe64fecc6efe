import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as mikro from '@mikro-orm/core';
import {
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
} from 'kysely';
import * as mariadb from 'mariadb';
import mssql from 'mssql';
import { createClient } from 'redis';
import { expect, onTestFinished, test } from 'vitest';
import { judge, throwing } from '../classify/judge.js';
import { describeWithMariadb, mariadbServer } from '../support/mariadb.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { freePort } from '../support/upstream.js';

const require = createRequire(import.meta.url);
const each = (run, ...statements) =>
  Object.fromEntries(statements.map((sql) => [sql, () => run(sql)]));

test('MikroORM and Kysely', async () => {
  const { expectThrown, expectConflict } = await judge();
  const kysely = new Kysely<any>({
    dialect: {
      createAdapter: () => new PostgresAdapter(),
      createDriver: () => new DummyDriver(),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    },
  });
  await expectThrown('success', {
    Kysely: () => kysely.selectFrom('items').selectAll().executeTakeFirstOrThrow(),
    'no row': throwing(mikro.NotFoundError.findOneFailed('Item', { id: 1 })),
    stale: throwing(mikro.OptimisticLockError.lockFailed('Item')),
    version: throwing(mikro.OptimisticLockError.lockFailedVersionMismatch({}, 1, 2)),
    type: throwing(mikro.ValidationError.fromWrongPropertyType({}, 'age', 'number', 'string', 'a')),
    duplicate: throwing(new mikro.UniqueConstraintViolationException(new Error('no'))),
    "the driver's code": throwing(
      new mikro.DriverException(Object.assign(new Error('no'), { code: '22001' })),
    ),
  });
  await expectConflict({ deadlock: throwing(new mikro.DeadlockException(new Error('no'))) });
  await expectThrown('failure', {
    down: throwing(new mikro.ConnectionException(new Error('no'))),
    "another library's": throwing(Object.assign(new Error('no'), { name: 'NotFoundError' })),
  });
});

test('mssql', async () => {
  const { expectThrown, expectConflict } = await judge();
  const { RequestTokenHandler } = require('tedious/lib/token/handler.js');
  /** As tedious makes an error of the server's message, and as mssql wraps it. */
  function answered(number, severity = 16) {
    const request: any = {};
    new RequestTokenHandler({ emit() {} }, request).onErrorMessage({
      number,
      class: severity,
      message: 'no',
    });
    return [request.error, new mssql.RequestError(request.error, 'EREQUEST')];
  }
  const all = (...errors) => Object.fromEntries(errors.flat().map(throwing).entries());
  await expectThrown(
    'success',
    all(
      ...[2627, 2601, 547, 515, 2628, 245, 8115, 289, 294, 298, 7630, 7645, 50_000].map((n) =>
        answered(n),
      ),
    ),
  );
  await expectConflict(all(answered(1205, 13), answered(3960), answered(41_302)));
  await expectThrown('ignored', {
    ...all(answered(3930)),
    name: () => new mssql.Request().input('a b', 1),
  });
  await expectThrown('failure', {
    ...all(answered(208), answered(9002, 17), answered(40_613), answered(50_000, 20)),
    down: async () => mssql.connect({ server: '127.0.0.1', port: await freePort() }),
  });
});

describeWithMariadb('MariaDB', () => {
  test('counts an error by whose fault it is', async () => {
    const { expectThrown, expectConflict, run } = await judge();
    const { port, remove } = await mariadbServer();
    onTestFinished(remove);
    const db = await mariadb.createConnection({
      host: '127.0.0.1',
      port,
      multipleStatements: true,
    });
    onTestFinished(() => db.destroy());
    await db.query(`create database shop; use shop;
      create table items (id int primary key, name varchar(3) charset latin1, size enum('s'),
        doc json, day date, price int check (price > 0));
      create table spent (id tinyint primary key auto_increment);
      create sequence one maxvalue 2; select setval(one, 2);
      insert into items (id) values (1), (2); insert into spent values (127)`);
    const query = (sql) => db.query(sql);
    const set = (change) => query(`update items set ${change} where id = 1`);

    await expectThrown('success', {
      ...each(set, 'id = 2', 'id = null', "id = 'a'", 'id = 1e20', "name = 'long'", "name = '😀'"),
      ...each(
        set,
        "size = 'x'",
        "doc = '{'",
        "day = 'x'",
        'price = 0',
        'price = 1 / 0',
        "id = '1a'",
      ),
      ...each(query, 'insert into items () values ()', "select 'a' regexp '('"),
      missing: () => db.query('select ?, ?', [1]),
      ...each(query, "select * from items where name = '😀'", 'select id into @a from items'),
      ...each(query, "signal sqlstate '45001'", 'select (select id from items)'),
    });
    const slow = 'set statement max_statement_time = 0.01 for select sleep(5)';
    expect((await run(() => query(slow))).kind).toBe('timeout');

    const other = await mariadb.createConnection({ host: '127.0.0.1', port, database: 'shop' });
    onTestFinished(() => other.destroy());
    await query('set innodb_snapshot_isolation = on; begin; select * from items');
    await other.query('update items set price = 1');
    await expectConflict({ 'a row has changed since the snapshot': () => set('price = 2') });

    await expectThrown('failure', {
      ...each(
        query,
        'select * from missing',
        'insert into spent () values ()',
        'select nextval(one)',
      ),
      ...each(query, 'kill connection_id()', 'select 1'),
    });
  });
});

test('node:sqlite', async ({ skip }) => {
  const sqlite: any = process.getBuiltinModule('node:sqlite');
  skip(!sqlite, 'it needs Node 22.13 or later');
  const { expectThrown, expectConflict } = await judge();
  const folder = mkdtempSync(join(tmpdir(), 'circuit-breaker-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [db, other] = [1, 2].map(() => new sqlite.DatabaseSync(join(folder, 'shop')));
  db.exec(`create table items (id integer primary key, price int not null check (price > 0)) strict;
    insert into items values (1, 1)`);
  const insert = (values) => db.exec(`insert into items values (${values})`);
  await expectThrown('success', {
    ...each(insert, '1, 1', '2, null', '2, 0', "2, 'a'", "'a', 1", "2, json('{')"),
    unbindable: () => db.prepare('select ?').get(undefined),
    huge: () => db.prepare('select ?').get(2n ** 70n),
  });
  other.exec('begin immediate');
  await expectConflict({ busy: () => insert('2, 2') });
  other.exec('rollback');
  await expectThrown('failure', {
    ...each(
      (sql) => db.exec(sql),
      'select * from missing',
      'pragma query_only = 1; delete from items',
    ),
  });
});

describeWith('redis-server', 'node-redis', () => {
  test('a lost WATCH is a success, unless the connection was lost', async () => {
    const [{ expectThrown }, { port, admin }] = [await judge(), await redisServer()];
    const client = await createClient({ socket: { host: '127.0.0.1', port } })
      .on('error', () => {})
      .connect();
    onTestFinished(() => client.destroy());
    const watching = (meanwhile) => async () => {
      await client.watch('a');
      await meanwhile();
      await client.multi().set('a', 'mine').exec();
    };
    const reconnect = () =>
      Promise.all([
        new Promise((resolve) => client.once('ready', resolve)),
        admin.call('client', 'kill', 'type', 'normal'),
      ]);
    await expectThrown('success', {
      changed: watching(() => admin.set('a', 'theirs')),
      type: () => client.lPush('a', 'b'),
      transaction: () => client.multi().incr('a').exec(),
    });
    await expectThrown('failure', { reconnected: watching(reconnect) });
  });
});
