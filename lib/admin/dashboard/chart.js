import { byId, partsOf, write } from './dom.js';
import { columnsOf, drawPlot, peakOf, percent, showLegend } from './plot.js';
import { showRows } from './rows.js';
import { counted, dotted, moment, number } from './words.js';

const MINUTE = 60_000;
/** A finger hides what it points at, so the legend stays on that step for a while. */
const TAP_SHOWN_MS = 3000;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
/** By the minutes that are shown: the minutes between two labels. */
export const RANGES = { 5: 1, 15: 3, 60: 10 };

const parts = partsOf(byId('chart'));
let shown;
/** Where the pointer is, as a share of the width. */
let pointed;
let releaseTimer;

/** A round number at or above the peak, whose half is round too. */
function roundUp(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, peak)));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= peak);
}

function toneOf({ state, openKeys, limited }) {
  if (state !== 'closed') return state;
  return openKeys ? 'warning' : limited ? 'held' : state;
}

export function showChart(answer, minutes) {
  const { stepMs, instance } = answer;
  const slots = (minutes * MINUTE) / stepMs;
  const points = answer.points.map((point) => ({ ...point, at: Date.parse(point.at) }));
  const columns = columnsOf(points, stepMs, slots, answer);
  const top = roundUp(peakOf(columns));
  drawPlot(parts, columns, slots, top);
  write(parts.source, `Calls a second on ${instance}`);
  write(parts.top, number(top));
  write(parts.middle, number(top / 2));

  parts.band.setAttribute('viewBox', `0 0 ${slots} 1`);
  for (const path of parts.band.children) {
    const own = columns.filter((column) => toneOf(column) === path.dataset.tone);
    path.setAttribute('d', own.map(({ slot }) => `M${slot} 0h1v1h-1z`).join(''));
  }
  showTimes(points.at(-1).at + stepMs, minutes);
  shown = { columns, slots };
  showPointed();
}

function showTimes(end, minutes) {
  const [span, every] = [minutes * MINUTE, RANGES[minutes] * MINUTE];
  const times = Array.from({ length: span / every }, (_, i) => end - (end % every) - i * every);
  showRows(parts.ticks, times, ({ root }, time) => {
    root.style.left = `min(${percent(1 - (end - time) / span)}, 100% - 1rem)`;
    write(root, CLOCK.format(time));
  });
}

function showPointed() {
  const { columns, slots } = shown;
  const column = columns.find(({ slot }) => slot === Math.floor(pointed * slots));
  const keys = column?.openKeys && `${counted(column.openKeys, 'key')} open`;
  const limited = column?.limited && 'limited';
  write(parts.when, column ? dotted(moment(column.at), column.state, limited, keys) : 'Now');
  showLegend(parts, columns, column);
  parts.cursor.hidden = !column;
  if (column) parts.cursor.style.left = percent((column.slot + 0.5) / slots);
}

function pointAt(share) {
  pointed = share;
  if (shown) showPointed();
}

for (const type of ['pointermove', 'pointerdown', 'pointerleave']) {
  parts.area.addEventListener(type, ({ clientX, pointerType }) => {
    const { left, width } = parts.area.getBoundingClientRect();
    clearTimeout(releaseTimer);
    if (type !== 'pointerleave') return pointAt((clientX - left) / width);
    releaseTimer = setTimeout(() => pointAt(undefined), pointerType === 'mouse' ? 0 : TAP_SHOWN_MS);
  });
}
