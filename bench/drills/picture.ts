import { writeFileSync } from 'node:fs';
import { CONTESTANTS, type Name } from './contestants.js';
import { GIVEN } from './given.js';
import { play } from './play.js';
import { type Call, score } from './traffic.js';
import { seedsOf } from './world.js';

const PANELS: [Name, string][] = [
  ['adaptive', 'Our defaults'],
  ['classic', 'Our classic rules'],
  ['cockatiel, exponential', 'cockatiel'],
  ['opossum', 'opossum'],
];
const DRILL = GIVEN.surge;
/** What its 8 workers can serve in a second, at 50 ms a call. */
const CAPACITY = 160;
const STEP_SECONDS = 2;
const PLOT = { width: 360, height: 130, top: 350 };
const CELL = { width: 420, height: 195, left: 45, top: 108 };

const STYLE = `
  svg { --page: #fff; --ink: #1f2328; --muted: #59636e; --served: #2da44e; --wasted: #e5534b; --refused: #d8dee4 }
  @media (prefers-color-scheme: dark) { svg { --page: #0d1117; --ink: #e6edf3; --muted: #9198a1; --refused: #30363d } }
  text { font: 12px system-ui, sans-serif; fill: var(--muted) }
  .title { font-size: 14px; font-weight: 600; fill: var(--ink) }
  .page { fill: var(--page) } .served { fill: var(--served) } .wasted { fill: var(--wasted) } .refused { fill: var(--refused) }
  .capacity { stroke: var(--ink); stroke-dasharray: 4 3 }`;

const x = (seconds: number): number => (seconds * PLOT.width) / DRILL.seconds;
const y = (rate: number): number => Math.round(PLOT.height * (1 - rate / PLOT.top));

function area(kind: string, calls: readonly Call[]): string {
  const counts = Array.from({ length: DRILL.seconds / STEP_SECONDS }, () => 0);
  for (const { at } of calls) counts[Math.floor(at / 1000 / STEP_SECONDS)]!++;
  const steps = counts.map((count) => `V${y(count / STEP_SECONDS)}h${x(STEP_SECONDS)}`);
  return `<path class="${kind}" d="M0 ${y(0)}${steps.join('')}V${y(0)}z"/>`;
}

const panel = (title: string, calls: readonly Call[], place: number): string => `
<g transform="translate(${CELL.left + (place % 2) * CELL.width} ${CELL.top + Math.floor(place / 2) * CELL.height})">
  <text class="title" y="-8">${title}</text>
  <text class="title" x="${PLOT.width}" y="-8" text-anchor="end">${score(calls).served.toFixed(0)}% served</text>
  ${area('refused', calls)}
  ${area(
    'wasted',
    calls.filter(({ got }) => got !== 0),
  )}
  ${area(
    'served',
    calls.filter(({ got }) => got === 1),
  )}
  <path class="capacity" d="M0 ${y(CAPACITY)}H${PLOT.width}"/>
  ${[0, CAPACITY, 300].map((rate) => `<text x="-6" y="${y(rate) + 4}" text-anchor="end">${rate}</text>`).join('')}
  ${[0, 60, 120].map((at) => `<text x="${x(at)}" y="${y(0) + 16}" text-anchor="middle">${at} s</text>`).join('')}
</g>`;

const LEGEND = { served: 'Served', wasted: 'Sent in vain', refused: 'Refused at once' };
const legend = Object.entries(LEGEND).map(
  ([kind, label], i) =>
    `<rect class="${kind}" x="${CELL.left + i * 120}" y="50" width="12" height="12"/>` +
    `<text x="${CELL.left + i * 120 + 17}" y="60">${label}</text>`,
);

const panels: string[] = [];
for (const [name, title] of PANELS) {
  panels.push(panel(title, await play(DRILL, CONTESTANTS[name], seedsOf(1)[0]!), panels.length));
}
const heading = `Calls a second, when 300 meet a server that can take ${CAPACITY} (the dashed line)`;
writeFileSync(
  'docs/images/overload.svg',
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 470" role="img">
<title>${heading}</title>
<style>${STYLE}
</style>
<rect class="page" width="860" height="470" rx="8"/>
<text class="title" x="${CELL.left}" y="34">${heading}</text>
${legend.join('\n')}${panels.join('')}
</svg>
`,
);
