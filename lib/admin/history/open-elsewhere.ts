import { groupBy } from '../../events/group-by.js';
import { instancesOf } from '../../events/incidents/incidents.js';
import { addressOf, type Period } from '../../events/incidents/period.js';
import { listed } from './wording.js';

/**
 * A sentence for each circuit that is open on other instances and not on `instance`. Without it,
 * the card of an instance that has recovered would say that all is well.
 */
export function openElsewhere(periods: readonly Period[], instance: string): [string, string][] {
  const open = periods.filter(
    (one) => one.kind === 'open' && one.end === undefined && !one.awaitsCall,
  );
  const here = new Set(
    open.filter((one) => (one.instance ?? instance) === instance).map(addressOf),
  );
  const elsewhere = open.filter((one) => !here.has(addressOf(one)));
  return [...groupBy(elsewhere, ({ circuit }) => circuit)].map(([circuit, others]) => {
    const whole = others.filter(({ key }) => key === undefined);
    const [what, where] = whole.length > 0 ? ['Open', whole] : ['Keys open', others];
    return [circuit, `${what} on ${listed(instancesOf(where).sort())}`];
  });
}
