import { groupBy } from '../../events/group-by.js';
import { type Incident, instancesOf, ongoingPeriods } from '../../events/incidents/incidents.js';
import { listed } from './wording.js';

/**
 * A sentence for each circuit that is open on other instances and not on `instance`. Without it,
 * the card of an instance that has recovered would say that all is well.
 */
export function openElsewhere(
  incidents: readonly Incident[],
  instance: string,
): [string, string][] {
  const elsewhere = incidents.flatMap((incident) => {
    const open = ongoingPeriods(incident).filter((one) => one.kind === 'open' && !one.awaitsCall);
    return open.every((one) => one.instance !== undefined && one.instance !== instance) ? open : [];
  });
  return [...groupBy(elsewhere, ({ circuit }) => circuit)].map(([circuit, periods]) => {
    const whole = periods.filter(({ key }) => key === undefined);
    const [what, where] = whole.length > 0 ? ['Open', whole] : ['Keys open', periods];
    return [circuit, `${what} on ${listed(instancesOf(where))}`];
  });
}
