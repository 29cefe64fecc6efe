import { health, expectedHealth } from './health.js';
import { expectedStory, mainJob } from './main-job.js';

it('does the main job', async () => {
  expect(await mainJob(health)).toEqual(expectedStory(expectedHealth));
}, 30_000);
