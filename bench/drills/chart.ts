import { whole } from '../report.js';
import type { CallRecord } from './simulate.js';

const KINDS = [
  { label: 'served', colour: '#4fb783', is: (call: CallRecord) => call.fate === 'served' },
  { label: 'wasted', colour: '#d92d43', is: (call: CallRecord) => call.fate === 'wasted' },
  {
    label: 'wrongly refused',
    colour: '#e9a92b',
    is: (call: CallRecord) => call.fate === 'refused' && call.chance < 0.5,
  },
];

const SECONDS = 120;
const [LEFT, TOP, SECOND, ROW, BAR] = [20, 64, 7, 82, 50];
const TALLEST = 135;

const text = (x: number, y: number, words: string, more = ''): string =>
  `<text x="${x}" y="${y}" ${more}>${words}</text>`;

const xOf = (second: number): number => Math.round(LEFT + second * SECOND);

function row(name: string, calls: CallRecord[], top: number): string[] {
  const heights = Array.from({ length: SECONDS }, () => 0);
  const paths = KINDS.map(({ colour, is }) => {
    const bars = heights.map((below, second) => {
      const count = calls.filter((call) => Math.floor(call.at) === second && is(call)).length;
      const height = Math.ceil((count / TALLEST) * BAR);
      heights[second] = below + height;
      return count ? `M${xOf(second)} ${top + 20 + BAR - below}v-${height}h6v${height}z` : '';
    });
    return `<path fill="${colour}" d="${bars.join('')}"/>`;
  });
  const totals = KINDS.map(({ label, is }) => `${whole(calls.filter(is).length)} ${label}`);
  return [
    text(LEFT, top + 14, name, 'font-weight="600" fill="#191c22"'),
    text(xOf(SECONDS), top + 14, totals.join(' · '), 'text-anchor="end"'),
    ...paths,
  ];
}

/** Calls a second over one outage, a row for each breaker. */
export function chart(runs: [string, CallRecord[]][]): string {
  const down = runs[0]![1].filter(({ chance }) => chance === 1).map(({ at }) => xOf(at));
  const [from, to] = [down[0]!, down.at(-1)!];
  const [width, bottom] = [xOf(SECONDS) + LEFT, TOP + runs.length * ROW];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 24}" font-family="system-ui, sans-serif" font-size="13" fill="#5a6270">`,
    `<rect width="100%" height="100%" rx="8" fill="#fff"/>`,
    `<rect x="${from}" y="${TOP - 22}" width="${to - from}" height="${bottom - TOP + 14}" fill="#eef0f3"/>`,
    text(
      LEFT,
      26,
      'One outage, at 100 calls a second',
      'font-size="16" font-weight="600" fill="#191c22"',
    ),
    text((from + to) / 2, TOP - 6, 'the dependency is down', 'text-anchor="middle"'),
    ...KINDS.map(({ label, colour }, i) =>
      text(width - 310 + i * 82, 26, `<tspan fill="${colour}">■</tspan> ${label}`),
    ),
    ...runs.flatMap(([name, calls], i) => row(name, calls, TOP + i * ROW)),
    ...[0, 20, 40, 60, 80, 100].map((second) => text(xOf(second), bottom + 10, `${second} s`)),
    '</svg>\n',
  ].join('\n');
}
