// How `npm test` and `npm run test:long` (which is `--mode long`) run the files.
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import base from '../vitest.config.js';

/**
 * Loading Nest and the library costs more than most files' tests, so files share their processes.
 * A file gets its own if it replaces a module or the event loop, or needs a small heap to collect.
 */
const NEEDS_OWN_PROCESS = /vi\.mock\(|support\/virtual-loop|collectGarbage/;
const HAS_LONG_FORM = /support\/length/;

/** Consumers and SDKs have commands of their own. */
const testFiles = readdirSync('test', { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && !['consumers', 'sdks'].includes(entry.name))
  .flatMap(({ name }) =>
    readdirSync(`test/${name}`, { recursive: true }).map((file) => `test/${name}/${file}`),
  )
  .map((path) => path.replaceAll('\\', '/'))
  .filter((path) => path.endsWith('.test.ts'));

const matching = (pattern, files) =>
  files.filter((file) => pattern.test(readFileSync(file, 'utf8')));

export default defineConfig(({ mode }) => {
  const files = mode === 'long' ? matching(HAS_LONG_FORM, testFiles) : testFiles;
  const solo = matching(NEEDS_OWN_PROCESS, files);
  const shared = files.filter((file) => !solo.includes(file));
  const env = { TEST_LENGTH: mode === 'long' ? 'full' : 'short' };
  const project = (test) => ({ ...base, test: { ...base.test, env, ...test } });

  return {
    test: {
      // Tests of Redis and the browser spend much of their time waiting, so a core can serve two.
      maxWorkers: Math.min(2 * availableParallelism(), 8),
      projects: [
        project({
          name: 'shared',
          include: shared,
          isolate: false,
          setupFiles: ['test/support/leaks.ts'],
        }),
        project({ name: 'solo', include: solo }),
      ],
    },
  };
});
