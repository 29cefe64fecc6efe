import { createClient } from '@supabase/supabase-js';
import { protectFetch } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import WebSocket from 'ws';
import { judge } from '../classify/judge.js';
import { scripted } from '../classify/scripted.js';
import { freePort } from '../support/upstream.js';

const client = (url, global = {}) =>
  createClient(url, 'dummy', {
    auth: { persistSession: false, autoRefreshToken: false },
    realtime: { transport: WebSocket as any },
    global,
  });
const query = (supabase) => supabase.from('items').select().retry(false);

describe.each([
  ['a query', query],
  ['auth', (supabase) => supabase.auth.getUser('token')],
  ['storage', (supabase) => supabase.storage.from('bucket').list()],
  ['a function', (supabase) => supabase.functions.invoke('name')],
])('the { error } of %s', (_, call) => {
  test('counts by whose fault it is, and is still returned', async () => {
    const { run } = await judge();
    const answer = await scripted(({ url }) => call(client(url)));
    const closed = `http://127.0.0.1:${await freePort()}`;
    for (const [outcome, work] of [
      ['success', answer(400, { message: 'no' })],
      ['success', answer(404, { message: 'no' })],
      ['failure', answer(429, { message: 'no' })],
      ['failure', answer(503, { message: 'no' })],
      ['failure', answer(502, '<html>')],
      ['failure', () => call(client(closed))],
    ]) {
      expect.soft(await run(work)).toMatchObject({ outcome, threw: false, answer: { error: {} } });
    }
  });
});

test("a query's code says more than its status, returned or thrown", async () => {
  const { run } = await judge();
  const answer = await scripted(({ url }, finish) => finish(query(client(url))));
  const rethrow = async (query) => Promise.reject((await query).error);
  for (const [status, code, outcome] of [
    [406, 'PGRST116', 'success'],
    [409, '23505', 'success'],
    [500, 'P0002', 'success'],
    [400, '2200H', 'failure'],
    [504, 'PGRST003', 'failure'],
    [500, '57014', 'failure'],
  ]) {
    for (const finish of [(query) => query, (query) => query.throwOnError(), rethrow]) {
      const work = answer(status, { code, message: 'no', details: null, hint: null }, {}, finish);
      expect.soft((await run(work)).outcome, `${code}`).toBe(outcome);
    }
  }
});

test('a caller who leaves, and a refusal by protectFetch, are ignored', async () => {
  const { run, fresh } = await judge();
  const url = `http://127.0.0.1:${await freePort()}`;
  const inner = fresh();
  inner.forKey(url).trip();
  expect((await run(() => query(client(url)).abortSignal(AbortSignal.abort()))).outcome).toBe(
    'ignored',
  );
  expect((await run(() => query(client(url, { fetch: protectFetch(inner) })))).outcome).toBe(
    'ignored',
  );
});

test("an app's own { data, error } is a success", async () => {
  const { run } = await judge();
  expect((await run(() => ({ data: null, error: { status: 503 }, status: 503 }))).outcome).toBe(
    'success',
  );
});
