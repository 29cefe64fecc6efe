import { overlappingRequests } from './request-scope-job.js';
import { expectedSetup, setupJob } from './setup-job.js';

it('takes features, and answers alike by interceptor or filter on Express and Fastify', async () => {
  expect(await setupJob()).toEqual(expectedSetup);
}, 30_000);

it('injects every property, and protects every call, when the first requests overlap', async () => {
  expect(await overlappingRequests()).toEqual({ ids: [1, 2, 3], successes: 3 });
});
