// Joins periods into incidents. An incident is one action with all that it caused, or else the
// periods of one circuit or key that have the same cause and overlap. No gap is ever bridged.
import { groupBy } from '../group-by.js';
import {
  type Action,
  type Address,
  addressOf,
  type Counts,
  type HistoryRecords,
  type Period,
  type StampedEntry,
  subjectOf,
} from './period.js';

/** Two instances' estimates of a store's clock differ by less than this. */
const CLOCK_ERROR_MS = 1000;

export interface Incident extends Address {
  readonly start: number;
  /** `Infinity` while it lasts. */
  end: number;
  /** By their start. An action may have none. */
  readonly periods: Period[];
  readonly action?: Action;
  /** For an override: the action that lifted or replaced it. */
  endedBy?: Action;
}

export const endOf = ({ end = Infinity }: Period): number => end;

export const isOverride = (action: Action | undefined): boolean =>
  action?.action === 'force-open' || action?.action === 'force-closed';

/** Oldest first. */
export function incidentsOf({ periods, entries }: HistoryRecords): Incident[] {
  const incidents = incidentsOfActions(entries);
  const actions = groupBy(incidents, addressOf);
  const latest = new Map<string, Incident>();
  function overlappingOrNew(period: Period): Incident {
    const { circuit, key, start } = period;
    const before = latest.get(subjectOf(period));
    if (before && start <= before.end) return before;
    const incident = { circuit, key, start, end: start, periods: [] };
    incidents.push(incident);
    latest.set(subjectOf(period), incident);
    return incident;
  }
  for (const period of periods.toSorted((a, b) => a.start - b.start)) {
    const ofAction = actions.get(addressOf(period))?.findLast((one) => hasCaused(one, period));
    const incident = ofAction ?? overlappingOrNew(period);
    incident.periods.push(period);
    if (!isOverride(incident.action)) incident.end = Math.max(incident.end, endOf(period));
  }
  return incidents.sort((a, b) => a.start - b.start);
}

/** An override lasts until the next override or reset of its circuit or key, whoever is running. */
function incidentsOfActions(entries: readonly StampedEntry[]): Incident[] {
  const incidents: Incident[] = [];
  const overrides = new Map<string, Incident>();
  for (const { stamp, entry: action } of entries.toSorted((a, b) => a.stamp - b.stamp)) {
    if (action.type !== 'action') continue;
    const { circuit, key } = action;
    const end = isOverride(action) ? Infinity : stamp;
    const incident = { circuit, key, start: stamp, end, periods: [], action };
    incidents.push(incident);
    if (!isOverride(action) && action.action !== 'reset') continue;
    const address = addressOf(action);
    const before = overrides.get(address);
    if (before?.end === Infinity) Object.assign(before, { end: stamp, endedBy: action });
    overrides.set(address, incident);
  }
  return incidents;
}

function hasCaused({ action, start }: Incident, period: Period): boolean {
  if (action!.action !== period.cause) return false;
  if (period.cause === 'inject' && action!.instance !== period.instance) return false;
  // The next action ends a period, so the allowance for clocks must stop short of its end.
  return start <= period.start + Math.min(CLOCK_ERROR_MS, (endOf(period) - period.start) / 2);
}

export const ongoingPeriods = ({ periods }: Incident): Period[] =>
  periods.filter(({ end }) => end === undefined);

export const totalOf = (periods: readonly Period[], what: keyof Counts): number =>
  periods.reduce((sum, { counts }) => sum + (counts[what] ?? 0), 0);

/** Each name once, in the order of the periods. There are none without a store. */
export const instancesOf = (periods: readonly Period[]): string[] => [
  ...new Set(periods.flatMap(({ instance, mergedFrom }) => instance ?? mergedFrom ?? [])),
];
