// An instance whose clock is an hour ahead. It calls until it gets a probe, which never ends.
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';

const realNow = Date.now;
Date.now = () => realNow() + 3_600_000;

const client = new Redis(Number(process.argv[2]), '127.0.0.1');
const store = new RedisCircuitStore({ client, prefix: 'shop', syncInterval: 300, leaseWait: '1s' });
const module = CircuitBreakerModule.forRoot({ store, circuits: { dep: { probeTimeout: '1h' } } });
const app = await NestFactory.createApplicationContext(module, { logger: false });

const circuit = app.get(CircuitBreakerRegistry).get('dep');
const probe = () => new Promise(() => process.send!('probing'));
setInterval(() => circuit.execute(probe).catch(() => {}), 10);
