import { write } from './dom.js';
import { showRows } from './rows.js';
import { counted, number } from './words.js';

const SERIES = { successes: 'succeeded', failures: 'failed', refused: 'refused' };
const HEIGHT = 40;
const SLOTS_WITH_ROOM_BETWEEN = 60;
/** A step that has hardly begun gives no rate worth showing. */
const MIN_MEASURED = 1000;

const sum = (numbers) => numbers.reduce((total, value) => total + value, 0);

export const percent = (share) => `${100 * share}%`;

/** Gives each point its slot, the last on the right, and its calls a second. */
export function columnsOf(points, stepMs, slots, { startedAt, now }) {
  const [from, to] = [Date.parse(startedAt), Date.parse(now)];
  return points.map((point) => {
    const measured = Math.min(point.at + stepMs, to) - Math.max(point.at, from);
    const slot = slots - 1 - (points.at(-1).at - point.at) / stepMs;
    const seconds = Math.max(MIN_MEASURED, measured) / 1000;
    const rates = Object.keys(SERIES).map((series) => point[series] / seconds);
    return { ...point, slot, rates, partial: measured < MIN_MEASURED && slot === slots - 1 };
  });
}

export const peakOf = (columns) => Math.max(0, ...columns.map(({ rates }) => sum(rates)));

/** The rates of the step that is given, or else of the newest that has any. */
export function showLegend(parts, columns, column = columns.findLast(({ partial }) => !partial)) {
  const { rates } = column ?? columns.at(-1);
  Object.entries(SERIES).forEach(([series, verb], i) =>
    write(parts[series], `${number(rates[i])}/s ${verb}`),
  );
}

/** Stacked bars of calls a second, hatched where the server kept nothing. */
export function drawPlot(parts, columns, slots, top) {
  const scale = HEIGHT / (top || 1);
  const width = slots > SLOTS_WITH_ROOM_BETWEEN ? 1 : 0.8;
  const totals = Object.entries(SERIES).map(([series, verb], i) => {
    const bar = ({ slot, rates, partial }) => {
      const y = HEIGHT - sum(rates.slice(0, i)) * scale;
      return rates[i] && !partial ? `M${slot} ${y}v${-rates[i] * scale}h${width}V${y}z` : '';
    };
    parts.bars.children[i].setAttribute('d', columns.map(bar).join(''));
    return `${counted(sum(columns.map((column) => column[series])), 'call')} ${verb}`;
  });
  parts.bars.setAttribute('viewBox', `0 0 ${slots} ${HEIGHT}`);
  parts.bars.setAttribute('aria-label', `In this chart: ${totals.join(', ')}`);

  const gaps = columns
    .map(({ slot }, i) => [i > 0 ? columns[i - 1].slot + 1 : 0, slot])
    .filter(([start, end]) => start < end);
  showRows(parts.gaps, gaps, ({ root }, [start, end]) => {
    root.style.left = percent(start / slots);
    root.style.width = percent((end - start) / slots);
  });
}
