import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';
import { describeCheck, holds } from '../checks.js';
import { countOf } from '../flags.js';
import { type Choice, sectionsOf, type Verdict } from './sections.js';

const USAGE = `Plays the drills and workloads to this library alone, and fails if a figure misses its bound.

  --only PATTERN  the lines whose title matches, such as 'drills', 'given' or 'blame.*client'
  --generated N   workloads of each generated kind (500)
  --tuning        takes them from the tuning seeds, and not the reporting ones
  --misses        names the workloads that miss a target, even where enough others pass
  --threads N     (one for each core)`;

const { values } = parseArgs({
  options: {
    only: { type: 'string', default: '' },
    generated: { type: 'string', default: '500' },
    tuning: { type: 'boolean' },
    misses: { type: 'boolean' },
    threads: { type: 'string', default: `${availableParallelism()}` },
    help: { type: 'boolean' },
  },
});

const MISSES_SHOWN = 10;

function print({ title, checks, misses }: Verdict): void {
  const held = checks.every(holds);
  console.log(`${held ? 'ok  ' : 'MISS'} ${title}: ${checks.map(describeCheck).join('; ')}`);
  const shown = values.misses ? misses : misses.slice(0, held ? 0 : MISSES_SHOWN);
  for (const miss of shown) console.log(`       ${miss}`);
  if (!held && shown.length < misses.length) console.log('       (--misses names the rest)');
}

/** Returns the results in the order of the tasks. */
async function runAll(workers: Worker[], section: number, tasks: number): Promise<unknown[]> {
  const results: unknown[] = [];
  let next = 0;
  async function keepBusy(worker: Worker): Promise<void> {
    for (let task = next++; task < tasks; task = next++) {
      worker.postMessage({ section, task });
      [results[task]] = await once(worker, 'message');
    }
  }
  await Promise.all(workers.map(keepBusy));
  return results;
}

async function check(choice: Choice, threads: number): Promise<void> {
  const sections = sectionsOf(choice);
  if (sections.length === 0) throw new RangeError(`No title matches ${choice.only}`);
  const script = new URL('worker.js', import.meta.url);
  const workers = Array.from({ length: threads }, () => new Worker(script, { workerData: choice }));
  for (const [i, section] of sections.entries()) {
    for (const verdict of section.judge(await runAll(workers, i, section.tasks.length))) {
      print(verdict);
      if (!verdict.checks.every(holds)) process.exitCode = 1;
    }
  }
  await Promise.all(workers.map((worker) => worker.terminate()));
}

if (values.help) console.log(USAGE);
else {
  const purpose = values.tuning ? 'tuning' : 'reporting';
  const generated = countOf('generated', values.generated);
  await check({ only: values.only, purpose, generated }, countOf('threads', values.threads));
}
