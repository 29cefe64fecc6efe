import { createRequire } from 'node:module';
import { PrismaPg } from '@prisma/adapter-pg';
import {
  PrismaClientKnownRequestError,
  PrismaClientValidationError,
} from '@prisma/client/runtime/client';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import { DataTypes, Sequelize } from 'sequelize';
import { DataSource, EntitySchema } from 'typeorm';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { outcomeOf } from '../support/calls.js';
import { describeWithPostgres, postgresServer } from '../support/postgres.js';
import { freePort } from '../support/upstream.js';
import { judge, throwing } from './judge.js';

const raise = (rest) => `do $$ begin raise exception 'no' ${rest}; end $$`;
const REFUSED = {
  duplicate: "insert into items values (1, 'a')",
  'not null': 'insert into items values (2, null)',
  'too long': "insert into items values (2, 'far too long')",
  malformed: "select * from items where id = 'abc'",
  'two rows': 'select (select generate_series(1, 2))',
  raise: raise(''),
  'no row': 'do $$ declare n int; begin select 1 into strict n where false; end $$',
};
const FAILED = {
  'exhausted sequence': "select nextval('spent')",
  'no table': 'select * from missing',
  cancelled: 'select pg_cancel_backend(pg_backend_pid()), pg_sleep(5)',
};
const CONFLICTS = {
  serialization: raise("using errcode = 'serialization_failure'"),
  deadlock: raise("using errcode = 'deadlock_detected'"),
};
const SLOW = 'set local statement_timeout = 1; select pg_sleep(5)';

describeWithPostgres('on PostgreSQL', () => {
  let server, pool;
  beforeAll(async () => {
    server = await postgresServer();
    pool = new pg.Pool({ connectionString: server.url });
    await pool.query('create table items (id int primary key, name varchar(5) not null)');
    await pool.query("insert into items values (1, 'a')");
    await pool.query("create sequence spent maxvalue 2; select setval('spent', 2)");
  }, 90_000);
  afterAll(async () => {
    await pool.on('error', () => {}).end();
    await server.remove();
  });

  async function judgeQueries(query) {
    const tools = await judge();
    const all = (queries) =>
      Object.fromEntries(Object.entries(queries).map(([name, sql]) => [name, () => query(sql)]));
    await tools.expectThrown('success', all(REFUSED));
    await tools.expectThrown('failure', all(FAILED));
    await tools.expectConflict(all(CONFLICTS));
    const { kind } = await tools.run(() => query(SLOW));
    expect(kind).toBe('timeout');
    return tools;
  }

  test('pg', async () => {
    const { expectThrown } = await judgeQueries((sql) => pool.query(sql));
    await expectThrown('success', { own: () => pool.query(raise("using errcode = 'AB123'")) });
    const port = await freePort();
    await expectThrown('failure', {
      down: () => new pg.Client({ host: '127.0.0.1', port }).connect(),
    });

    const client = await pool.connect();
    onTestFinished(() => client.release(true));
    await outcomeOf(client.query(`begin; ${REFUSED.duplicate}`));
    await expectThrown('ignored', { 'after an error': () => client.query('select 1') });
  });

  test('a locked row is a conflict under NOWAIT, and a timeout after a wait', async () => {
    const [{ expectConflict, run }, holder] = [await judge(), await pool.connect()];
    onTestFinished(() => holder.release(true));
    const lock = 'select * from items for update';
    await holder.query(`begin; ${lock}`);
    await expectConflict({ nowait: () => pool.query(`${lock} nowait`) });
    expect((await run(() => pool.query(`set local lock_timeout = 1; ${lock}`))).kind).toBe(
      'timeout',
    );
    await holder.query('rollback');
  });

  test("pg's own timeouts", async () => {
    const { run } = await judge();
    const limits = { max: 1, query_timeout: 10 };
    const small = new pg.Pool({ connectionString: server.url, ...limits }).on('error', () => {});
    const client = await small.connect();
    onTestFinished(() => (client.release(true), small.end()));
    expect((await run(() => client.query('select pg_sleep(0.2)'))).kind).toBe('timeout');
    small.options.connectionTimeoutMillis = 1;
    expect((await run(() => small.query('select 1'))).kind).toBe('timeout');
  });

  test('TypeORM', async () => {
    const columns: any = { id: { type: 'int', primary: true }, name: { type: 'text' } };
    const entities = [new EntitySchema({ name: 'items', columns })];
    const source = await new DataSource({
      type: 'postgres',
      url: server.url,
      entities,
    }).initialize();
    const items = source.getRepository('items');
    const { expectThrown } = await judgeQueries((sql) => source.query(sql));
    await expectThrown('success', {
      missing: () => items.findOneByOrFail({ id: 9 }),
      malformed: () => items.findOneBy({ id: 'abc' }),
      'no such field': () => items.findBy({ colour: 'red' }),
      'nothing to update': () => items.update(1, {}),
    });
    await source.destroy();
    await expectThrown('failure', { closed: () => items.find() });
  });

  test('Sequelize', async () => {
    const sequelize = new Sequelize(server.url, { logging: false, define: { timestamps: false } });
    const name = { type: DataTypes.STRING, validate: { isAlpha: true } };
    const items = sequelize.define('items', { name });
    const { expectThrown } = await judgeQueries((sql) => sequelize.query(sql));
    await expectThrown('success', {
      missing: () => items.findByPk(9, { rejectOnEmpty: true }),
      duplicate: () => items.create({ id: 1, name: 'a' }),
      invalid: () => items.create({ id: 2, name: '1' }),
      several: () => items.bulkCreate([{ name: '1' }, { name: '2' }], { validate: true }),
    });
    await sequelize.close();
    await expectThrown('failure', { closed: () => items.findAll() });
  });

  test('Drizzle', async () => {
    const db = drizzle(pool);
    const { expectThrown, run } = await judgeQueries((sql) => db.execute(sql));
    await expectThrown('success', { rollback: () => db.transaction(async (tx) => tx.rollback()) });
    const { lastFailure } = await run(() => db.execute("select 'secret' from missing"));
    expect(lastFailure!.message).toBe('relation "missing" does not exist (42P01)');
  });

  test("Prisma's raw queries", async () => {
    const adapter = await new PrismaPg({ connectionString: server.url }).connect();
    onTestFinished(() => adapter.dispose());
    // Wrapped as the generated client does it.
    await judgeQueries((sql) =>
      adapter.queryRaw({ sql, args: [], argTypes: [] }).catch((driverAdapterError) => {
        throw prismaError(
          'P2010',
          { driverAdapterError },
          `Message: ${driverAdapterError.message}`,
        );
      }),
    );
  });
});

const prismaError = (code, meta?, message = code) =>
  new PrismaClientKnownRequestError(message, { code, meta, clientVersion: '7' });

test("Prisma's codes", async () => {
  const { run, expectThrown, expectConflict } = await judge();
  await expectConflict({
    model: throwing(prismaError('P2034')),
    'a raw query to MySQL': throwing(prismaError('P2010', { code: '1213' })),
  });
  const failures: number[] = [];
  for (let code = 2000; code <= 2039; code++) {
    if ((await run(throwing(prismaError(`P${code}`)))).outcome === 'failure') failures.push(code);
  }
  expect(failures).toEqual([
    2008, 2009, 2010, 2016, 2021, 2022, 2024, 2026, 2027, 2028, 2029, 2030, 2031, 2032, 2035, 2036,
    2037, 2038, 2039,
  ]);
  await expectThrown('success', {
    invalid: throwing(new PrismaClientValidationError('no', { clientVersion: '7' })),
  });
});

test("MySQL's error packets, as mysql2 reads them", async () => {
  const require = createRequire(import.meta.url);
  const Packet = require(require.resolve('mysql2').replace('index.js', 'lib/packets/packet.js'));
  const sent = (errno, state) => {
    const bytes = Buffer.from(`\0\0\0\0\xff\0\0#${state}no`, 'latin1');
    bytes.writeUInt16LE(errno, 5);
    return throwing(new Packet(0, bytes, 0, bytes.length).asError('utf8'));
  };
  const { expectThrown, expectConflict } = await judge();
  await expectConflict({
    deadlock: sent(1213, '40001'),
    snapshot: sent(1020, 'HY000'),
    XA: sent(1614, 'XA102'),
    'user lock': sent(3058, 'HY000'),
    replication: sent(3101, '40000'),
    nowait: sent(3572, 'HY000'),
  });
  await expectThrown('success', {
    duplicate: sent(1062, '23000'),
    'too long': sent(1406, '22001'),
    'not in the enum': sent(1265, '01000'),
    'no default': sent(1364, 'HY000'),
    'not an integer': sent(1366, 'HY000'),
    'not a UUID': sent(1411, 'HY000'),
    'not a date': sent(1525, 'HY000'),
    signal: sent(1644, '45000'),
    check: sent(3819, 'HY000'),
    'not text': sent(3854, 'HY000'),
    emoji: sent(3988, 'HY000'),
  });
  await expectThrown('failure', {
    'too many connections': sent(1040, '08004'),
    'lock wait': sent(1205, 'HY000'),
    'read-only': sent(1290, 'HY000'),
  });
});
