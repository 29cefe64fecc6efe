import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { expectedStory, mainJob } from './main-job.js';

const require = createRequire(import.meta.url);

await test('does the main job in ES modules, on Nest 12 and Terminus 12', async () => {
  assert.deepEqual(await mainJob(), expectedStory('degraded'));
});

await test('is one copy, imported or required, and brings no optional peer along', () => {
  assert.equal(require('nestjs-circuit-breaker').CircuitBreakerRegistry, CircuitBreakerRegistry);
  for (const peer of ['ioredis', 'prom-client', '@nestjs/microservices', '@nestjs/websockets']) {
    assert.throws(() => require.resolve(peer), { code: 'MODULE_NOT_FOUND' });
  }
});
