// `npm run bench -- <name> [arguments]` builds the project and runs one benchmark.
import { execFileSync, spawnSync } from 'node:child_process';

const BENCHMARKS = new Map([
  ['cost', 'build/bench/cost/main.js'],
  ['check', 'build/bench/check/main.js'],
  ['http', 'bench/http/main.js'],
  ['overload', 'build/bench/overload/main.js'],
  ['picture', 'build/bench/drills/picture.js'],
  ['jobs', 'build/bench/jobs/main.js'],
  ['pacing', 'build/bench/pacing/main.js'],
  ['quotas', 'build/bench/quotas/main.js'],
  ['dashboard', 'build/bench/dashboard/main.js'],
  ['fleet', 'build/bench/fleet/main.js'],
  ['fleet-load', 'build/bench/fleet/load.js'],
  ['fleet-drills', 'build/bench/fleet/drills.js'],
  ['fleet-stall', 'build/bench/fleet/stall.js'],
]);

const [name = 'cost', ...args] = process.argv.slice(2);
const program = BENCHMARKS.get(name);
if (!program) {
  console.error(
    `There is no benchmark "${name}". Name one of: ${[...BENCHMARKS.keys()].join(', ')}.`,
  );
  process.exit(2);
}

execFileSync('npm', ['run', '--silent', 'build:app'], { stdio: 'inherit' });
const { status } = spawnSync(process.execPath, ['--expose-gc', program, ...args], {
  stdio: 'inherit',
});
process.exitCode = status ?? 1;
