import { median, table, target, whole } from '../report.js';
import { inRounds, measureApart } from '../rounds.js';
import { TIMED, WEIGHED } from './cases.js';
import { buildRelease, hasRelease, LAST_RELEASE } from './release.js';

const besidePeers = (path: string, most: number): [string, string[], number] => [
  `${path}: ours`,
  [`${path}: opossum`, `${path}: cockatiel`],
  most,
];

/** A case, those that it is held against, and the most that it may be of the best of them. */
const RATIOS: [string, string[], number][] = [
  besidePeers('closed', 1),
  besidePeers('closed, with a timeout', 1.3),
  besidePeers('refused', 0.33),
  besidePeers('refused, with a fallback', 0.33),
  besidePeers('memory per keyed circuit', 0.7),
  ['adaptive, with a timeout', ['adaptive, with a timeout: last release'], 1],
  ['execute, with fresh options that add nothing', ['execute'], 2],
  ['execute, with a fresh timeout and retry', ['execute, under a timeout'], 2],
  ["a stream's item", ["a generator's item"], 2],
  ["a stream's item", ["a generator's item, in an app that has used a timeout"], 2],
];

const wanted = new RegExp(process.argv[2] ?? '');
const released = hasRelease(LAST_RELEASE);
if (released) buildRelease(LAST_RELEASE);
const names = Object.keys({ ...TIMED, ...WEIGHED }).filter(
  (name) => wanted.test(name) && (released || !name.includes('release')),
);
const script = new URL('one-case.js', import.meta.url);
const results = await inRounds(names, 7, (name) => measureApart(script, name));

const figure = (name: string): number => median(results.get(name) ?? []);

table('Ratios of the medians', [
  ['Case', 'Against', 'Ratio', 'At most'],
  ...RATIOS.flatMap(([name, others, most]) => {
    const best = others.toSorted((a, b) => figure(a) - figure(b))[0]!;
    const ratio = figure(name) / figure(best);
    return ratio ? [[name, best, ratio.toFixed(2), target(ratio <= most, `${most}`)]] : [];
  }),
]);
table('Medians and ranges', [
  ['Case', 'Median', 'Range'],
  ...[...results].map(([name, all]) => [
    name,
    `${whole(figure(name))} ${name in TIMED ? 'ns' : 'B'}`,
    `${whole(Math.min(...all))} to ${whole(Math.max(...all))}`,
  ]),
]);
