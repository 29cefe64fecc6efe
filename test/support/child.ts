import { fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { onTestFinished } from 'vitest';

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Runs one of test/programs in a process of its own, on the library's source. */
export async function runProgram(name, ...args) {
  const file = inProject(`build/test/${name}.js`);
  const alias = {
    'nestjs-circuit-breaker/bullmq': inProject('lib/bullmq/index.ts'),
    'nestjs-circuit-breaker/admin': inProject('lib/admin/index.ts'),
    'nestjs-circuit-breaker/prometheus': inProject('lib/prometheus/index.ts'),
    'nestjs-circuit-breaker/redis': inProject('lib/redis/index.ts'),
    'nestjs-circuit-breaker': inProject('lib/index.ts'),
  };
  await build({
    input: inProject(`test/programs/${name}.ts`),
    platform: 'node',
    external:
      /^(@|bullmq|ioredis|prom-client|rxjs|valibot|yallist|ms$|reflect-metadata)(?!oxc-project)/,
    resolve: { alias },
    output: { file },
  });
  const child = fork(file, args.map(String), { stdio: 'pipe', execArgv: [] });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}
