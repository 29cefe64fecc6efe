import { Inject, Injectable, Module, VersioningType } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { map } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { serve } from '../support/app.js';
import { fail, succeed } from '../support/calls.js';

@Module({ providers: [{ provide: 'TOKEN', useValue: 'sesame' }], exports: ['TOKEN'] })
class Secrets {}

@Injectable()
class TokenGuard {
  constructor(@Inject('TOKEN') private token) {}
  canActivate(context) {
    return context.switchToHttp().getRequest().headers['x-token'] === this.token;
  }
}

const ODD = 'a/b c?#%<i>';
const ACTIONS = ['trip', 'force-open', 'force-closed', 'reset'];

describe.each(['Express', 'Fastify'])('the admin routes on %s', (platform) => {
  async function admin(options = {}, prepare?, base = '/ops') {
    const module = CircuitBreakerAdminModule.register({
      path: 'ops',
      guards: [TokenGuard],
      imports: [Secrets],
      ...options,
    });
    const dep = { failureThreshold: 1, openDuration: '1h', maxKeys: 2, critical: true };
    const { url, registry } = await serve(
      { circuits: { dep, [ODD]: { bulkhead: { maxConcurrent: 4 } } } },
      { imports: [module] },
      { adapter: platform === 'Fastify' && new FastifyAdapter(), prepare },
    );
    const send = async (path, init: any = {}) => {
      const headers = { 'x-token': 'sesame', ...init.headers };
      const response = await fetch(url + base + path, { ...init, headers });
      const isJson = response.headers.get('content-type')?.includes('json');
      const body: any = await (isJson ? response.json() : response.text());
      return { status: response.status, headers: response.headers, body };
    };
    const post = (path, body: unknown = {}, headers = {}) =>
      send(`/circuits/${path}`, {
        method: 'POST',
        body: typeof body === 'string' ? body : JSON.stringify(body),
        headers: { 'content-type': 'application/json', ...headers },
      });
    return { send, post, registry, circuit: registry.get('dep') };
  }

  it("searches the history's entries by key, action, reason and error", async () => {
    const { send, post, circuit } = await admin();
    await circuit
      .forKey('acme')
      .execute(() => Promise.reject(new Error('Disk full')))
      .catch(() => {});
    await post('dep/force-closed', { reason: 'Sale day' });
    const found = async (search) =>
      (await send(`/history?search=${search}`)).body.history.map(({ type }) => type);
    expect(await found('acme')).toContain('opened');
    expect(await found('disk+FULL')).toEqual(['opened']);
    expect(await found('force-closed')).toEqual(['action']);
    expect(await found('sale')).toContain('action');
    expect(await found('nothing+like+it')).toEqual([]);
  });

  it('lists the circuits, and shows one with its open keys', async () => {
    const { send, circuit } = await admin();
    await fail(circuit.forKey('sick'));
    await succeed(circuit.forKey('well'));
    const list = await send('/circuits');
    expect(list.headers.get('cache-control')).toBe('no-store');
    expect(list.body.circuits).toMatchObject([
      { name: 'dep', critical: true, keys: { total: 2, open: 1 } },
      { name: ODD, bulkhead: { active: 0, maxConcurrent: 4 } },
    ]);
    const { body } = await send('/circuits/dep');
    expect(body.openKeys).toMatchObject([{ key: 'sick', state: 'open', reason: '1 failure' }]);
    expect((await send(`/circuits/${encodeURIComponent(ODD)}`)).body.circuit.name).toBe(ODD);
  });

  it('takes each action, and records it with its reason', async () => {
    const { send, post, circuit } = await admin();
    const seen: any[] = [];
    for (const action of ACTIONS) {
      const { status, body } = await post(`dep/${action}`, { reason: `why ${action}` });
      seen.push([status, body.circuit.state, circuit.snapshot().override]);
    }
    expect(seen).toEqual([
      [200, 'open', undefined],
      [200, 'open', 'open'],
      [200, 'closed', 'closed'],
      [200, 'closed', undefined],
    ]);
    const { history } = (await send('/history?circuit=dep')).body;
    const reasons = history.filter((entry) => entry.action).map((entry) => entry.reason);
    expect(reasons).toEqual(ACTIONS.map((action) => `why ${action}`).reverse());
    expect((await send('/history?limit=1')).body.history).toEqual([history[0]]);
  });

  it('acts on one key, named as the app gave it or as it was shown', async () => {
    const { send, post, circuit } = await admin();
    const long = 'k'.repeat(300);
    await post('dep/force-open', { key: long });
    expect([circuit.state, circuit.forKey(long).state]).toEqual(['closed', 'open']);
    const [{ key }] = (await send('/circuits/dep')).body.openKeys;
    await post('dep/reset', { key });
    expect(circuit.forKey(long).state).toBe('closed');
  });

  it('guards the page and every route', async () => {
    const { send, post, registry } = await admin();
    const headers = { 'x-token': 'wrong' };
    const answers = await Promise.all([
      ...['', '/circuits', '/circuits/dep', '/history'].map((path) => send(path, { headers })),
      ...ACTIONS.map((action) => post(`dep/${action}`, {}, headers)),
    ]);
    expect(answers.map(({ status }) => status)).toEqual(Array(8).fill(403));
    expect(await registry.history()).toEqual([]);
  });

  it.each([
    ['nope/trip', {}, 404, '"nope" is not known'],
    ['dep/explode', {}, 404, 'must be one of trip, force-open'],
    ['dep/trip', { reason: 5 }, 400, 'reason is 5'],
    ['dep/trip', { reason: 'x'.repeat(501) }, 400, '0 to 500 characters'],
    ['dep/trip', { reason: ' \t ' }, 400, 'more than spaces'],
    ['dep/trip', { key: null }, 400, 'key is null'],
    ['dep/trip', { kye: 'a' }, 400, 'the known options are reason, key'],
    ['dep/trip', [], 400, 'must be an object'],
    ['dep/trip', '{"reason":', 400, 'JSON'],
  ])('answers %s with %j by %i, and changes nothing', async (path, body, status, cause) => {
    const { post, registry } = await admin();
    const answer = await post(path, body);
    expect([answer.status, answer.body.message]).toEqual([status, expect.stringContaining(cause)]);
    expect(await registry.history()).toEqual([]);
  });

  it('refuses what a form on another site could send', async () => {
    const { post, circuit } = await admin();
    for (const type of [
      'application/x-www-form-urlencoded',
      'text/plain',
      'text/plain; application/json',
      'multipart/form-data; boundary=x',
    ]) {
      expect((await post('dep/force-open', '{}', { 'content-type': type })).status).toBe(415);
    }
    expect(circuit.state).toBe('closed');
  });

  it('answers a bad query with 400, and an unknown circuit with 404', async () => {
    const { send } = await admin();
    expect(await send('/history?limit=0')).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining("limit is '0'") },
    });
    expect((await send('/circuits/nope')).status).toBe(404);
  });

  it('answers 409 to a trip under an override, and to too many forced keys', async () => {
    const { post } = await admin();
    for (const key of ['a', 'b']) await post('dep/force-closed', { key });
    expect((await post('dep/trip', { key: 'a' })).status).toBe(409);
    expect((await post('dep/force-open', { key: 'c' })).status).toBe(409);
  });

  it('changes nothing when read-only', async () => {
    const { send, post, circuit } = await admin({ readOnly: true });
    expect((await post('dep/force-open')).status).toBe(403);
    expect([circuit.state, (await send('/circuits')).body.readOnly]).toEqual(['closed', true]);
  });

  it("keeps its answers under the app's prefix, versions, pipes and interceptors", async () => {
    const prepare = (app) => {
      app.setGlobalPrefix('api');
      app.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
      app.useGlobalPipes({ transform: () => 'changed by a pipe' });
      app.useGlobalInterceptors({
        intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))),
      });
    };
    const { send, post } = await admin({}, prepare, '/api/ops');
    expect((await post('dep/trip')).body.circuit.state).toBe('open');
    const page = await send('');
    expect(page.body).toMatch(/^<!doctype html>/);
    expect(page.headers.get('content-security-policy')).toMatch(
      /^default-src 'none'; script-src 'sha/,
    );
  });

  it('is open to all only when told so', async () => {
    const { send } = await admin({ guards: undefined, unsafeWithoutGuards: true });
    expect((await send('/circuits', { headers: { 'x-token': '' } })).status).toBe(200);
  });
});

it.each([
  [{ path: 'ops' }, 'at least one guard, unless unsafeWithoutGuards is true'],
  [{ path: 'ops', guards: [], unsafeWithoutGuards: 'false' }, 'at least one guard'],
  [{ path: 'ops', guards: [undefined] }, 'guards.0 is undefined, but must be a guard'],
  [{ guards: [TokenGuard] }, 'path is undefined'],
])('refuses to boot with %j', (options: any, message) => {
  expect(() => CircuitBreakerAdminModule.register(options)).toThrow(message);
});
