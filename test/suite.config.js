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

/** The workers fill every core, so V8's helper threads and its optimising of WebAssembly only add work. */
const execArgv = ['--single-threaded-gc', '--liftoff-only'];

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
  const alone = matching(NEEDS_OWN_PROCESS, files);
  const shared = files.filter((file) => !alone.includes(file));
  const env = { TEST_LENGTH: mode === 'long' ? 'full' : 'short' };
  const project = (test) => ({ ...base, test: { ...base.test, env, execArgv, ...test } });

  return {
    test: {
      // Tests of Redis and the browser spend much of their time waiting, so a core can serve three.
      maxWorkers: Math.min(3 * availableParallelism(), 8),
      // They start in the order of their names, and the many small shared files make an even end.
      projects: [
        project({
          name: 'shared',
          include: shared,
          isolate: false,
          setupFiles: ['test/support/leaks.ts'],
        }),
        project({ name: 'alone', include: alone }),
      ],
    },
  };
});
