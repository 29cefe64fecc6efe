import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectedSetup, setupJob } from './setup-job.js';

await test('takes features, and answers alike by interceptor or filter on Express and Fastify', async () => {
  assert.deepEqual(await setupJob(), expectedSetup);
});
