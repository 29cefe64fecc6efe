import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { totalsInScrape } from './scrape.js';

export type Sample = readonly [value: number, labels: Record<string, string>];

/** A metric, which each exporter names in its own way from `path`. Keys are too many to be labels. */
export interface Description {
  readonly path: readonly string[];
  readonly help: string;
  readonly unit: string;
  readonly labels: readonly string[];
}

/** A metric that is read when it is collected, and so costs a call nothing. */
export interface Observed extends Description {
  readonly kind: 'gauge' | 'counter';
  read(catalog: Catalog): Sample[];
}

type Reading = Pick<Observed, 'labels' | 'read'>;

const perCircuit = (value: (circuit: NamedCircuit) => number | undefined): Reading => ({
  labels: ['circuit'],
  read: ({ circuits }) =>
    [...circuits.values()].flatMap((circuit): Sample[] => {
      const found = value(circuit);
      return found === undefined ? [] : [[found, { circuit: circuit.name }]];
    }),
});

const perCircuitBy = (
  label: string,
  values: (circuit: NamedCircuit) => Record<string, number>,
): Reading => ({
  labels: ['circuit', label],
  read: ({ circuits }) =>
    [...circuits.values()].flatMap((circuit) =>
      Object.entries(values(circuit)).map(([name, value]): Sample => [
        value,
        { circuit: circuit.name, [label]: name },
      ]),
    ),
});

/** A window is named by its index in `rateLimit`, since two may have the same span. */
const perWindow = (field: 'used' | 'limit'): Reading =>
  perCircuitBy('window', (circuit) => {
    const { quota = [] } = totalsInScrape(circuit);
    return Object.fromEntries(quota.map((window, index) => [index, window[field]]));
  });

const observed =
  (kind: Observed['kind']) =>
  (name: string, unit: string, help: string, reading: Reading): Observed => ({
    kind,
    path: ['circuit_breaker', ...name.split('.')],
    unit: `{${unit}}`,
    help,
    ...reading,
  });

const gauge = observed('gauge');
const counter = observed('counter');

function total(name: 'timeouts' | 'retries' | 'fallbacks', help: string): Observed {
  const reading = perCircuit(({ tally }) => tally.totals[name]);
  return counter(name, 'call', help, reading);
}

export const OBSERVED: readonly Observed[] = [
  gauge(
    'state',
    'circuit',
    '1 for the current state, and 0 for the others.',
    perCircuitBy('state', ({ root }) => {
      const { state } = root.breaker.phaseAt(performance.now());
      return { closed: 0, open: 0, 'half-open': 0, [state]: 1 };
    }),
  ),
  gauge(
    'forced',
    'circuit',
    '1 while forced open or closed.',
    perCircuit(({ root }) => (root.breaker.override ? 1 : 0)),
  ),
  gauge(
    'critical',
    'circuit',
    '1 for a circuit that is marked critical. Absent for other circuits.',
    perCircuit(({ settings }) => (settings.critical ? 1 : undefined)),
  ),
  counter(
    'calls',
    'call',
    'Attempts that ran, by what they counted as.',
    perCircuitBy('outcome', ({ tally: { totals } }) => ({
      success: totals.successes,
      failure: totals.failures,
      ignored: totals.ignored,
    })),
  ),
  counter(
    'refusals',
    'call',
    'Attempts that were refused, or cancelled before they started.',
    perCircuitBy('reason', ({ tally }) => tally.refusals),
  ),
  counter(
    'transitions',
    'transition',
    'Changes of state, those of keys included, by the state entered.',
    perCircuitBy('state', ({ tally }) => tally.transitions),
  ),
  counter(
    'outages',
    'outage',
    'Times that the circuit itself opened from closed. Keys and kill switches are left out.',
    perCircuit(({ outages }) => outages),
  ),
  total('timeouts', 'Attempts that ran past their timeout.'),
  total('retries', 'Attempts after the first.'),
  total('fallbacks', 'Calls that a fallback answered.'),
  gauge(
    'bulkhead.active',
    'call',
    'Calls that hold a slot.',
    perCircuit((circuit) => totalsInScrape(circuit).bulkhead?.active),
  ),
  gauge(
    'bulkhead.queued',
    'call',
    'Calls that wait for a slot.',
    perCircuit((circuit) => totalsInScrape(circuit).bulkhead?.queued),
  ),
  gauge(
    'waiting',
    'call',
    'Calls that wait for their turn, those of keys included.',
    perCircuit((circuit) => totalsInScrape(circuit).waiting?.calls ?? 0),
  ),
  gauge(
    'quota.used',
    'unit',
    'What a window of rateLimit has let through in its last span: attempts, or their cost.',
    perWindow('used'),
  ),
  gauge('quota.limit', 'unit', 'What a window of rateLimit allows in a span.', perWindow('limit')),
  gauge(
    'open_keys',
    'key',
    'Keys that are open or half-open, but for those that only await a call after a trip.',
    perCircuit((circuit) => totalsInScrape(circuit).keys?.open ?? 0),
  ),
  gauge(
    'limited',
    'circuit',
    '1 while an adaptive circuit is limited. Absent for other circuits.',
    perCircuit(({ root, settings }) => (settings.adaptive ? Number(!!root.limit()) : undefined)),
  ),
  gauge(
    'limit.concurrency',
    'call',
    'The adaptive limit on calls in flight. Absent or 0 while there is none.',
    perCircuit(({ root }) => root.limit()?.concurrency),
  ),
  gauge(
    'limit.rate',
    'call',
    'The adaptive limit on calls a second. Absent or 0 while there is none.',
    perCircuit(({ root }) => root.limit()?.rate),
  ),
  gauge(
    'limited_keys',
    'key',
    'Keys of an adaptive circuit that are limited.',
    perCircuit((circuit) =>
      circuit.settings.adaptive ? (totalsInScrape(circuit).keys?.limited ?? 0) : undefined,
    ),
  ),
  gauge('store.up', 'store', '1 while the store answers. Absent without a store.', {
    labels: [],
    read: ({ store }) => (store ? [[Number(store.status === 'up'), {}]] : []),
  }),
];

/** What is still worth exporting of an app that has closed. */
export const finalCounts = (catalog: Catalog): [Observed, Sample[]][] =>
  OBSERVED.filter(({ kind }) => kind === 'counter').map((metric) => [
    metric,
    metric.read(catalog).filter(([count]) => count > 0),
  ]);

export const DURATION: Description & { readonly buckets: number[] } = {
  path: ['circuit_breaker', 'call', 'duration'],
  unit: 's',
  help: 'How long attempts ran, without their time in a queue.',
  labels: ['circuit', 'outcome'],
  buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
};
