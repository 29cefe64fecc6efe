import { NestFactory } from '@nestjs/core';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { register } from 'prom-client';
import { expect, it, onTestFinished } from 'vitest';
import { AppModule } from '../../sample-app/app.module.js';
import { Provider } from '../../sample-app/stand-in/provider.js';
import { sleep } from '../support/calls.js';
import { eventually } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { link, redisServer } from '../support/redis.js';

const CUSTOMERS = 3;

/** A sample shop with customers who order without a pause, and a link to the provider that can be cut. */
async function busyShop(provider: Provider, redisPort: number) {
  const wire = await link(Number(new URL(provider.url).port));
  const config = {
    providerUrl: `http://127.0.0.1:${wire.port}`,
    redisUrl: `redis://127.0.0.1:${redisPort}`,
    operatorPassword: 'secret',
  };
  // The shops share this process, and so prom-client's default registry.
  register.clear();
  const app = await NestFactory.create(AppModule.with(config), {
    logger: false,
    forceCloseConnections: true,
  });
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  const statuses: number[] = [];
  const closing = new AbortController();
  const customers = Array.from({ length: CUSTOMERS }, async () => {
    while (!closing.signal.aborted) {
      const response = await fetch(`${url}/orders`, { method: 'POST' });
      statuses.push(response.status);
      await Promise.all([response.text(), sleep(5)]);
    }
  });
  onTestFinished(async () => {
    closing.abort();
    await Promise.all(customers);
    await app.close();
  });
  return { wire, statuses, registry: app.get(CircuitBreakerRegistry) };
}

describeWith('redis-server', 'four busy sample shops on one Redis', () => {
  it('serve every order on two, while the other two are cut off from the provider', async () => {
    const redis = await redisServer();
    const provider = await new Provider().listen();
    onTestFinished(() => provider.close());
    const shops: Awaited<ReturnType<typeof busyShop>>[] = [];
    while (shops.length < 4) shops.push(await busyShop(provider, redis.port));
    const [healthy, cutOff] = [shops.slice(0, 2), shops.slice(2)];
    const states = () => shops.map(({ registry }) => registry.get('payments').state);
    await eventually(() => shops.every(({ statuses }) => statuses.length > 10)).toBe(true);

    // A shop that has made no call since the failures began would take the voters' word for them.
    cutOff[0].wire.cut();
    await eventually(() => cutOff[0].statuses.includes(503)).toBe(true);
    for (const { statuses } of healthy) {
      const before = statuses.length;
      await eventually(() => statuses.length).toBeGreaterThan(before + CUSTOMERS);
    }
    cutOff[1].wire.cut();
    await eventually(async () => JSON.stringify(await shops[0].registry.history())).toContain(
      '2 instances opened it',
    );
    const served = healthy[0].statuses.length;
    await eventually(() => healthy[0].statuses.length).toBeGreaterThan(served + 100);
    expect(cutOff.map(({ statuses }) => statuses.includes(503))).toEqual([true, true]);

    for (const { wire } of cutOff) wire.mend();
    await eventually(states).toEqual(Array(4).fill('closed'));
    expect(new Set(healthy.flatMap(({ statuses }) => statuses))).toEqual(new Set([201]));
  });
});
