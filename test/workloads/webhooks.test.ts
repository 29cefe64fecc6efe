// The recipe of docs/guides/tenants.md.
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { never, outcomeOf, sleep } from '../support/calls.js';
import { serviceOf } from '../support/services.js';

const answer = (status, headers?) => sleep(20, new Response(null, { status, headers }));

test('a burst reaches every tenant that can take it, whatever the others do', async () => {
  const requests = { good: 0, blips: 0, flaky: 0, pausing: 0, hanging: 0 };
  let [pausedUntil, duringPause] = [0, 0];
  const servers = {
    good: () => answer(200),
    blips: () => answer(requests.blips % 20 === 0 ? 503 : 200),
    flaky: () => answer(requests.flaky % 5 < 2 ? 500 : 200),
    hanging: never,
    pausing() {
      pausedUntil ||= performance.now() + 30_000;
      if (performance.now() >= pausedUntil) return answer(200);
      duringPause++;
      const seconds = Math.ceil((pausedUntil - performance.now()) / 1000);
      return answer(429, { 'retry-after': `${seconds}` });
    },
  };

  class Webhooks {
    @CircuitBreaker('webhooks', {
      key: (tenant: string) => tenant,
      adaptive: true,
      timeout: '5s',
      maxWait: '10m',
      retry: { attempts: 10 },
    })
    async deliver(tenant: string) {
      requests[tenant]++;
      return servers[tenant]();
    }
  }
  const { service } = await serviceOf(Webhooks);
  const burst = async (tenant) => {
    const calls = Array.from({ length: 100 }, () => outcomeOf(service.deliver(tenant)));
    return [tenant, (await Promise.all(calls)).filter(({ ok }) => ok).length];
  };
  const delivered = Promise.all(Object.keys(servers).map(burst));
  await tick(12 * 60_000);

  expect(Object.fromEntries(await delivered)).toEqual({
    good: 100,
    blips: 100,
    flaky: 100,
    pausing: 100,
    hanging: 0,
  });
  expect(requests.good).toBe(100);
  expect(duringPause).toBeLessThan(15);
});
