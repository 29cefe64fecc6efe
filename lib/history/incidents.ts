// Joins periods into incidents. An incident is one action with all that it caused, or else the
// periods of one circuit or key that have the same cause and overlap. No gap is ever bridged.
import { groupBy } from './group-by.js';
import { type Action, addressOf, type HistoryRecords, type Period, subjectOf } from './period.js';

/** Two instances' estimates of a store's clock differ by less than this. */
const CLOCK_ERROR_MS = 1000;

export interface Incident extends Pick<Period, 'circuit' | 'key' | 'start'> {
  /** `Infinity` while it lasts. */
  end: number;
  /** By their start. An action may have none. */
  readonly periods: Period[];
  readonly action?: Action;
  /** For an override: the action that lifted or replaced it. */
  endedBy?: Action;
}

export const isOverride = ({ action }: Pick<Incident, 'action'>): boolean =>
  action?.action === 'force-open' || action?.action === 'force-closed';

/** Oldest first. */
export function incidentsOf(records: HistoryRecords): Incident[] {
  const incidents = incidentsOfActions(records);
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
  for (const period of records.periods.toSorted((a, b) => a.start - b.start)) {
    const ofAction = actions.get(addressOf(period))?.findLast((one) => hasCaused(one, period));
    const incident = ofAction ?? overlappingOrNew(period);
    incident.periods.push(period);
    if (!isOverride(incident)) incident.end = Math.max(incident.end, period.end ?? Infinity);
  }
  return incidents.sort((a, b) => a.start - b.start);
}

/** An override lasts until the next override or reset of its circuit or key, whoever is running. */
function incidentsOfActions({ entries }: HistoryRecords): Incident[] {
  const incidents: Incident[] = [];
  const overrides = new Map<string, Incident>();
  for (const { stamp, entry: action } of entries.toSorted((a, b) => a.stamp - b.stamp)) {
    if (action.type !== 'action') continue;
    const { circuit, key } = action;
    const end = isOverride({ action }) ? Infinity : stamp;
    const incident = { circuit, key, start: stamp, end, periods: [], action };
    incidents.push(incident);
    if (!isOverride(incident) && action.action !== 'reset') continue;
    const before = overrides.get(addressOf(action));
    if (before?.end === Infinity) Object.assign(before, { end: stamp, endedBy: action });
    overrides.set(addressOf(action), incident);
  }
  return incidents;
}

function hasCaused(
  incident: Incident,
  { cause, instance, start, end = Infinity }: Period,
): boolean {
  const action = incident.action!;
  if (action.action !== cause || (cause === 'inject' && action.instance !== instance)) return false;
  // The next action ends a period, so the allowance for clocks must stop short of its end.
  return incident.start <= start + Math.min(CLOCK_ERROR_MS, (end - start) / 2);
}
