import { Test } from '@nestjs/testing';
import ioredis from 'ioredis';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { connection, until } from './redis.js';

// Its types differ between versions, but the default export is the client in all of them.
const Redis: any = ioredis;

async function instance() {
  const client = new Redis(connection);
  const store = new RedisCircuitStore({ client, prefix: 'shop' });
  const imports = [CircuitBreakerModule.forRoot({ store, circuits: { dep: {} }, logs: false })];
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  const close = () => app.close().then(() => client.disconnect());
  return { circuit: app.get(CircuitBreakerRegistry).get('dep'), close };
}

it('shares a kill switch between two instances', async () => {
  const [one, other] = [await instance(), await instance()];
  one.circuit.forceOpen();
  await until(() => other.circuit.state === 'open');
  await expect(other.circuit.execute(() => {})).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  await Promise.all([one.close(), other.close()]);
}, 30_000);
