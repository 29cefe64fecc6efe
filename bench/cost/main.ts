import { median, table, target, whole } from '../report.js';
import { inRounds, measureApart } from '../rounds.js';
import { TIMED, WEIGHED } from './cases.js';

const RATIOS = {
  closed: 0.8,
  'closed, with a timeout': 0.9,
  refused: 0.33,
  'refused, with a fallback': 0.33,
};
const MAX_BYTES = 900;

const wanted = new RegExp(process.argv[2] ?? '');
const names = Object.keys({ ...TIMED, ...WEIGHED }).filter((name) => wanted.test(name));
const script = new URL('one-case.js', import.meta.url);
const results = await inRounds(names, 7, (name) => measureApart(script, name));

const figure = (name: string): number => median(results.get(name) ?? []);
const shown = (name: string): string => `${whole(figure(name))} ${name in TIMED ? 'ns' : 'B'}`;

function compared(path: string): string[] {
  const cases = ['ours', 'opossum', 'cockatiel'].map((who) => `${path}: ${who}`);
  const [ours = NaN, ...peers] = cases.map(figure);
  const ratio = ours / Math.min(...peers);
  const limit = RATIOS[path as keyof typeof RATIOS];
  const verdict = limit
    ? target(ratio <= limit, `${limit}`)
    : target(ours <= MAX_BYTES, `${MAX_BYTES} B`);
  return [path, ...cases.map(shown), ratio.toFixed(2), verdict];
}

const paths = names.filter((name) => name.endsWith(': ours')).map((name) => name.split(':')[0]!);
table('Medians, beside the peers', [
  ['Path', 'Ours', 'opossum', 'cockatiel', 'Ratio to the better', 'At most'],
  ...paths.map(compared),
]);
table('Medians and ranges', [
  ['Case', 'Median', 'Range'],
  ...[...results].map(([name, all]) => [
    name,
    shown(name),
    `${whole(Math.min(...all))} to ${whole(Math.max(...all))}`,
  ]),
]);
