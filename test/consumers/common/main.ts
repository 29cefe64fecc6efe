// The main job in a built app, where Node and not a test runner picks the library's build.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { createRequire } from 'node:module';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { expectedHealth, health } from './health.js';
import { expectedStory, mainJob } from './main-job.js';

const required = createRequire(process.argv[1])('nestjs-circuit-breaker');
strictEqual(required.CircuitBreakerRegistry, CircuitBreakerRegistry);

void mainJob(health).then((story) => {
  deepStrictEqual(story, expectedStory(expectedHealth));
  console.log('The built app does the main job.');
});
