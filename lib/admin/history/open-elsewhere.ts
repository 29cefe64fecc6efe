import { type Incident, instancesOf } from '../../events/incidents/incidents.js';
import type { Period } from '../../events/incidents/period.js';
import { listed } from './wording.js';

/**
 * A sentence for each circuit that is open on other instances and not on `instance`. Without it,
 * the card of an instance that has recovered would say that all is well.
 */
export function openElsewhere(
  incidents: readonly Incident[],
  instance: string,
): [string, string][] {
  const byCircuit = new Map<string, Period[]>();
  for (const { circuit, periods } of incidents) {
    const open = periods.filter(
      (one) => one.kind === 'open' && one.end === undefined && !one.awaitsCall,
    );
    const others = open.every((one) => one.instance !== undefined && one.instance !== instance);
    if (open.length > 0 && others)
      byCircuit.set(circuit, [...(byCircuit.get(circuit) ?? []), ...open]);
  }
  return [...byCircuit].map(([circuit, periods]) => {
    const whole = periods.filter(({ key }) => key === undefined);
    const [what, where] = whole.length > 0 ? ['Open', whole] : ['Keys open', periods];
    return [circuit, `${what} on ${listed(instancesOf(where))}`];
  });
}
