export const SERIES = ['successes', 'failures', 'refused'];

const SAMPLES = 60;
const HEIGHT = 40;
const MAX_INSTANCES = 50;

const samples = new Map();
/** The last answer of each instance, since a load balancer may hand each poll to another. */
const baselines = new Map();

/** Turns totals into calls a second. */
export function recordTraffic({ instance, circuits }) {
  const before = baselines.get(instance);
  const at = performance.now();
  if (before && at - before.at < 500) return;
  if (baselines.size >= MAX_INSTANCES) baselines.clear();
  baselines.set(instance, { at, totals: new Map(circuits.map((one) => [one.name, one.totals])) });

  for (const { name, totals } of circuits) {
    const earlier = before?.totals.get(name);
    if (!earlier) continue;
    const rate = (series) =>
      (1000 * Math.max(0, totals[series] - earlier[series])) / (at - before.at);
    samples.set(name, [...trafficOf(name), SERIES.map(rate)].slice(-SAMPLES));
  }
}

export const trafficOf = (name) => samples.get(name) ?? [];

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Stacked bars, one for each poll, the newest on the right. */
export function drawTraffic(svg, traffic) {
  const scale = HEIGHT / Math.max(1, ...traffic.map(sum));
  SERIES.forEach((_, series) => {
    const bars = traffic.map((rates, i) => {
      const [x, y] = [SAMPLES - traffic.length + i, HEIGHT - sum(rates.slice(0, series)) * scale];
      return rates[series] ? `M${x} ${y}v${-rates[series] * scale}h.75V${y}z` : '';
    });
    svg.children[series].setAttribute('d', bars.join(''));
  });
}
