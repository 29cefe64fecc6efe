import { median, table, target, whole } from '../report.js';
import { inRounds, measureApart } from '../rounds.js';
import { IN_FLIGHT, RELEASED, shapeCase, TIMED, WEIGHED } from './cases.js';
import { buildRelease, hasRelease } from './release.js';
import { SHAPES } from './shapes.js';

/** A case, those that it is held against, and the most that it may be of the best of them. */
type Ratio = [string, string[], number];

const MOST_BYTES_PER_KEY = 1100;

const besidePeers = (path: string, most: number): Ratio => [
  `${path}: ours`,
  [`${path}: opossum`, `${path}: cockatiel`],
  most,
];

const RATIOS: Ratio[] = [
  ['no options: ours', ['no options: opossum'], 1],
  besidePeers('classic', 1.3),
  besidePeers('classic, with a timeout', 1.3),
  besidePeers('refused', 0.33),
  besidePeers('refused, with a fallback', 0.33),
  ...[...Object.keys(RELEASED), 'refused'].map((name): Ratio => [
    `${name}: ours`,
    [`${name}: last release`],
    1,
  ]),
  ['execute, with fresh options that add nothing', ['execute'], 2],
  ['execute, with a fresh timeout and retry', ['execute, under a timeout'], 2],
  ["a stream's item", ["a generator's item, in an app that has used a context"], 2],
];

const wanted = new RegExp(process.argv[2] ?? '');
const released = hasRelease();
if (released) buildRelease();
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
table('Each way to call, with no options', [
  ['Way', 'In flight', 'Bare', 'Protected'],
  ...Object.keys(SHAPES).flatMap((shape) =>
    IN_FLIGHT.flatMap((inFlight) => {
      const times = (['bare', 'ours'] as const).map((form) =>
        figure(shapeCase(shape, inFlight, form)),
      );
      return times.every(Boolean)
        ? [[shape, whole(inFlight), ...times.map((ns) => `${whole(ns)} ns`)]]
        : [];
    }),
  ),
]);
table('Medians and ranges', [
  ['Case', 'Median', 'Range'],
  ...[...results].map(([name, all]) => [
    name,
    `${whole(figure(name))} ${name in TIMED ? 'ns' : 'B'}`,
    `${whole(Math.min(...all))} to ${whole(Math.max(...all))}`,
  ]),
]);

const bytes = figure('memory per keyed circuit: ours');
if (bytes) {
  const verdict = target(bytes < MOST_BYTES_PER_KEY, `under ${whole(MOST_BYTES_PER_KEY)} B`);
  console.log(`\nA healthy key takes ${whole(bytes)} B (${verdict}).`);
}
