import { parseArgs } from 'node:util';
import { countOf } from '../flags.js';
import { type Setting, settingsOf } from '../settings.js';
import { Trace } from '../trace.js';
import { adaptive } from './contestants.js';
import { entriesFor, OURS } from './entries.js';
import type { Contestant } from './play.js';
import { cell, printMiss, printShapes, printSummary, type Result } from './results.js';
import { scorerOf, type Trial } from './score.js';
import { generatedTrial, givenTrials, seedsFor } from './trials.js';
import { GROUPS, isBatch, isJob } from './workload.js';

const USAGE = `Plays batches and jobs in virtual time: the given workloads, unless told otherwise.

  --generated N   N generated workloads from the tuning seeds: of --group, or else a mix of
                  harmless, jobs and shared
  --reporting     takes them from the reporting seeds
  --seed N        the generated workload with this seed
  --group NAME    ${GROUPS.join(', ')}
  --name PATTERN  the workloads whose name or parameters match
  --setting NAME  who has the timeout: ours (the default), client, nobody, or all in turn
  --seeds N       runs of each given workload (3)
  --us            leaves out the peers
  --only PATTERN  the contestants whose name matches
  --misses        one line for each result that misses a target, in place of the tables
  --trace         shows adaptive over time, on the first seed
  --step SECONDS  the time between the rows of a trace`;

const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const;
const { values } = parseArgs({
  options: {
    generated: text,
    reporting: flag,
    seed: text,
    group: text,
    name: text,
    setting: text,
    seeds: text,
    us: flag,
    only: text,
    misses: flag,
    trace: flag,
    step: text,
    help: flag,
  },
});

const groups = GROUPS.filter((group) => (values.group ?? group) === group);
if (groups.length === 0) throw new RangeError(`--group must be one of ${GROUPS.join(', ')}`);

function chosenTrials(): Trial[] {
  if (values.seed) return [generatedTrial(countOf('seed', values.seed))];
  if (!values.generated && !values.reporting) {
    return givenTrials(
      Array.from({ length: countOf('seeds', values.seeds ?? '3') }, (_, i) => i + 1),
    );
  }
  const kind = values.group ? groups[0]! : 'mixed';
  const purpose = values.reporting ? 'reporting' : 'tuning';
  return seedsFor(kind, purpose, countOf('generated', values.generated ?? '500')).map(
    generatedTrial,
  );
}

const watched =
  (traced: Trace): Contestant =>
  async (workload) => {
    const clients = await adaptive(workload);
    traced.start(workload, clients[0]!.snapshot);
    return clients.map(({ patient, urgent }) => ({
      patient: traced.watch(patient, false),
      urgent: traced.watch(urgent, !isBatch(workload)),
    }));
  };

async function trace(whole: Trial, setting: Setting): Promise<void> {
  const trial = { ...whole, seeds: whole.seeds.slice(0, 1) };
  const { workload, seeds, leastOf, name } = trial;
  const seconds = isJob(workload) ? leastOf(workload, seeds[0]!).seconds : 40;
  const stepMs = 1000 * Number(values.step ?? (seconds / 40).toPrecision(1));
  if (!(stepMs >= 1)) throw new RangeError(`--step must be 0.001 or more, not ${values.step}`);
  const traced = new Trace(stepMs);
  const result = {
    trial,
    entry: 'adaptive',
    score: await scorerOf(trial, setting)(watched(traced)),
  };
  traced.print(`${name}\n${cell(result)}`);
  printMiss(result);
}

async function compare(trials: Trial[], setting: Setting): Promise<void> {
  const only = new RegExp(values.only ?? (values.us ? OURS : ''));
  const results: Result[] = [];
  for (const group of groups) {
    const ofGroup: Result[] = [];
    for (const trial of trials.filter(({ workload }) => workload.group === group)) {
      const scorer = scorerOf(trial, setting);
      for (const [entry, run] of Object.entries(entriesFor(trial.workload, setting))) {
        if (!only.test(entry)) continue;
        ofGroup.push({ trial, entry, score: await run(scorer) });
        if (values.misses) printMiss(ofGroup.at(-1)!);
      }
    }
    const inDetail = !values.generated && !values.reporting;
    if (!values.misses && ofGroup.length > 0) printShapes(group, ofGroup, inDetail);
    results.push(...ofGroup);
  }
  if (results.length === 0) throw new RangeError(`No contestant matches ${only}`);
  printSummary(results);
}

const trials = chosenTrials().filter(
  ({ name, workload }) =>
    groups.includes(workload.group) && new RegExp(values.name ?? '').test(name),
);
if (values.help) console.log(USAGE);
else if (trials.length === 0) throw new RangeError('No workload matches these options');
else {
  for (const setting of settingsOf(values.setting)) {
    console.log(`\nSetting: ${setting}`);
    if (values.trace) for (const trial of trials) await trace(trial, setting);
    else await compare(trials, setting);
  }
}
