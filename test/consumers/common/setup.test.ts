import { expectedSetup, setupJob } from './setup-job.js';

it('takes features, and answers alike by interceptor or filter on Express and Fastify', async () => {
  expect(await setupJob()).toEqual(expectedSetup);
}, 30_000);
