import { Controller, Get } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { describe, expect, it } from 'vitest';
import { adminApp } from '../support/admin.js';
import { serve } from '../support/app.js';
import { fail, succeed } from '../support/calls.js';

describe('a change says what it did', () => {
  const keyed = (circuit) => succeed(circuit.forKey('acme'));
  const forced = (circuit) => circuit.forceOpen();
  const bothForced = (circuit) => [circuit, circuit.forKey('acme')].forEach(forced);
  const nothing = () => {};

  it.each([
    ['force-open', 'acme', keyed, true, undefined],
    ['force-open', 'Acme ', keyed, false, 'the key "Acme ". Did you mean "acme"?'],
    ['force-closed', '', keyed, false, 'has used the key "".'],
    ['trip', 'acme', succeed, false, 'has used a key with this circuit'],
    ['reset', 'acme ', keyed, false, 'Did you mean "acme"?'],
    ['reset', 'acme', (circuit) => forced(circuit.forKey('acme')), true, undefined],
    ['force-closed', 'acme', forced, false, 'The whole circuit is forced open'],
    ['reset', 'acme', bothForced, false, "The key's own override is gone"],
    ['reset', undefined, bothForced, true, '1 key keeps its own override'],
    ['force-open', undefined, forced, false, 'already forced open'],
    ['trip', undefined, (circuit) => circuit.configure({ enforce: false }), false, 'a dry run'],
    ['probe-now', undefined, (circuit) => circuit.trip(), true, undefined],
    ['probe-now', undefined, (circuit) => fail(circuit.forKey('acme'), 2), true, undefined],
    ['probe-now', undefined, nothing, false, 'It is closed'],
    ['probe-now', undefined, forced, false, 'forced open, so it has no probes'],
    ['probe-now', 'nobody', keyed, false, 'the key "nobody"'],
  ])('%s on the key %j, case %#', async (action, key, prepare, applied, note) => {
    const { post, circuit } = await adminApp({ dep: {} });
    await prepare(circuit);
    const answer = await post(`dep/${action}`, { key });
    expect([answer.applied, answer.note]).toEqual([applied, note && expect.stringContaining(note)]);
  });

  it('and does nothing when it was meant for another instance', async () => {
    const { post, get, circuit } = await adminApp({ dep: {} });
    const { instance, elsewhere } = await post('dep/force-open?instance=other');
    expect([elsewhere, circuit.state]).toEqual([true, 'closed']);
    expect(await get('circuits?instance=other')).not.toHaveProperty('circuits');
    await post(`dep/force-open?${new URLSearchParams({ instance })}`);
    expect(circuit.state).toBe('open');
  });
});

it.each([
  [false, { duration: '1m' }, 403, 'needs allowFaults: true'],
  [true, { duration: '2h' }, 400, 'at most an hour'],
  [true, undefined, 400, 'fault is undefined'],
])('with allowFaults %s, the fault %j is refused', async (allowFaults, fault, statusCode, why) => {
  const { post, circuit } = await adminApp({ dep: {} }, { root: { allowFaults } });
  const message = expect.stringContaining(why);
  expect(await post('dep/inject', { fault })).toMatchObject({ statusCode, message });
  expect(await succeed(circuit)).toBe('ok');
});

describe('actor', () => {
  it('names who acted, in the history, the log and the overrides', async () => {
    const actor = (request) => request.headers['x-user'];
    const { post, get, logs } = await adminApp({ dep: {} }, { admin: { actor } });
    await post('dep/trip');
    await post('dep/force-open', { reason: 'why' }, { 'x-user': 'on-call' });
    const { history } = await get('history');
    expect(history.map((entry) => entry.actor)).toEqual(['on-call', undefined, undefined]);
    expect(logs.at(-1)).toBe('warn: Circuit "dep" was forced open by "on-call": "why".');
    expect((await get('overrides?search=ON-call')).overrides).toMatchObject([{ actor: 'on-call' }]);
  });

  it.each([(request) => request.user.name, (request) => request.headers])(
    'does not stop a kill switch by being wrong: %s',
    async (actor) => {
      const { post, logs, circuit } = await adminApp({ dep: {} }, { admin: { actor } });
      await post('dep/force-open');
      expect(circuit.state).toBe('open');
      expect(logs).toEqual([
        expect.stringContaining("The admin module's actor threw"),
        'warn: Circuit "dep" was forced open.',
      ]);
    },
  );

  it('is refused at boot if it is async', () => {
    const options: any = { path: 'ops', unsafeWithoutGuards: true, actor: async () => 'me' };
    expect(() => CircuitBreakerAdminModule.register(options)).toThrow('not async');
  });
});

it('lists every override, also of a key that is closed, outranked or evicted', async () => {
  const { get, circuit, registry } = await adminApp({ dep: { maxKeys: 2 }, other: {} });
  circuit.forKey('evicted').forceClosed('launch');
  for (const key of 'ab') await succeed(circuit.forKey(key));
  registry.get('other').forKey('acme').forceClosed();
  registry.get('other').forceOpen('maintenance');
  expect((await get('overrides?circuit=dep')).overrides).toEqual([
    {
      circuit: 'dep',
      key: 'evicted',
      override: 'closed',
      reason: 'launch',
      at: expect.any(String),
      unused: true,
    },
  ]);
  expect((await get('overrides?circuit=other')).overrides).toMatchObject([
    { override: 'open', reason: 'maintenance' },
    { key: 'acme', outranked: true },
  ]);
  expect(await get('overrides?limit=1')).toMatchObject({
    total: 3,
    overrides: [{ override: 'open' }],
  });
});

it('lists a fault among the overrides, with when and why it was injected', async () => {
  const { get, circuit, registry } = await adminApp({ dep: {} }, { root: { allowFaults: true } });
  circuit.inject({ duration: '1m' }, 'game day');
  const [{ at }] = await registry.history();
  const [row] = (await get('overrides')).overrides;
  expect(row).toMatchObject({ reason: 'game day', fault: { failureRate: 100 } });
  expect(Date.parse(row.at)).toBeCloseTo(Date.parse(at), -3);
});

it('searches and pages keys, the open ones first', async () => {
  const { get, circuit } = await adminApp({ dep: {} });
  await succeed(circuit.forKey('well'));
  circuit.forKey('held').forceClosed();
  for (let i = 0; i < 130; i++) await fail(circuit.forKey(`Tenant-${i}`), 2);
  const keys = async (query) => {
    const { total, keys } = await get(`circuits/dep/keys?${query}`);
    return [total, ...keys.map(({ key }) => key)];
  };
  expect(await keys('offset=129')).toEqual([132, 'Tenant-129', 'held', 'well']);
  expect(await keys('search=+tenant-12&limit=2')).toEqual([11, 'Tenant-12', 'Tenant-120']);
  expect((await get('circuits/dep/keys?offset=-1')).message).toContain("offset is '-1'");
});

it.each([undefined, 'acme'])(
  'warns of failures under a forced closing of the key %s',
  async (key) => {
    const { get, circuit } = await adminApp({ dep: {} });
    const failing = async () => (await get('circuits')).circuits[0].failing;
    const target = key ? circuit.forKey(key) : circuit;
    target.forceClosed();
    await succeed(circuit.forKey('acme'), 2);
    await fail(circuit.forKey('acme'), 2);
    expect(await failing()).toBeUndefined();
    await fail(circuit.forKey('acme'));
    expect(await failing()).toBe(true);
  },
);

it("keeps its routes out of Swagger's document", async () => {
  @Controller('shop')
  class Shop {
    @Get() list() {}
  }
  const admin = CircuitBreakerAdminModule.register({ path: 'ops', unsafeWithoutGuards: true });
  const { app } = await serve({}, { imports: [admin], controllers: [Shop] });
  const { paths } = SwaggerModule.createDocument(app, new DocumentBuilder().build());
  expect(Object.keys(paths)).toEqual(['/shop']);
});

describe.each([
  ['Express', () => undefined],
  ['Fastify', () => new FastifyAdapter()],
  ['a lenient Fastify', () => new FastifyAdapter({ routerOptions: { ignoreTrailingSlash: true } })],
])('on %s', (_, adapter) => {
  it.each(['ops', 'ops/'])(
    'the page at %s has its guards with and without a slash',
    async (path) => {
      const guards = [
        { canActivate: (context) => context.getArgs()[0].headers['x-token'] === 'sesame' },
      ];
      const prepare = (app) => app.setGlobalPrefix('api');
      const { url } = await adminApp(
        { dep: {} },
        { admin: { path, guards }, adapter: adapter(), prepare },
      );
      const status = async (end, token) => {
        const init = { headers: { 'x-token': token }, redirect: 'manual' } as const;
        return (await fetch(`${url}/api/ops${end}`, init)).status;
      };
      const answers = [status('', 'sesame'), status('/', 'sesame'), status('/', 'wrong')];
      expect(await Promise.all(answers)).toEqual([200, 200, 403]);
    },
  );
});
