import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { backlog } from './support.js';

test("metrics give each window's use and limit, and the calls that wait", async () => {
  useFakeTime();
  const metrics = new Registry();
  const imports = [CircuitBreakerPrometheusModule.register({ registry: metrics })];
  const rateLimit = [
    { limit: 10, per: '1s' },
    { limit: 100, per: '1m', weighted: true },
  ];
  const { registry } = await boot({ circuits: { dep: { rateLimit } } }, { imports });
  const values = async (name) => {
    const lines = (await metrics.metrics()).matchAll(
      new RegExp(`^\\w+_${name}\\w*{.* (\\S+)$`, 'gm'),
    );
    return [...lines].map(([, value]) => Number(value));
  };
  backlog(registry.get('dep').forKey('tenant'), 5, { cost: 30 });
  await tick(0);
  expect(await values('quota_limit')).toEqual([10, 100]);
  expect([await values('quota_used'), await values('waiting')]).toEqual([[3, 90], [2]]);
  await tick(120_000);
  expect([await values('quota_used'), await values('waiting')]).toEqual([[0, 0], [0]]);
});
