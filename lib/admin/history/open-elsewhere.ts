import { groupBy } from '../../history/group-by.js';
import { addressOf, isActive, type Period } from '../../history/period.js';
import { instancesOf, on } from './wording.js';

/**
 * A sentence for each circuit that is open on other instances and not on `instance`. Without it,
 * the card of an instance that has recovered would say that all is well.
 */
export function openElsewhere(periods: readonly Period[], instance?: string): [string, string][] {
  const open = periods.filter((one) => one.kind === 'open' && isActive(one));
  const here = new Set(open.filter((one) => one.instance === instance).map(addressOf));
  const elsewhere = open.filter((one) => !here.has(addressOf(one)));
  return [...groupBy(elsewhere, ({ circuit }) => circuit)].map(([circuit, others]) => {
    const whole = others.filter(({ key }) => key === undefined);
    const [what, where] = whole.length > 0 ? ['Open', whole] : ['Keys open', others];
    return [circuit, on(what, instancesOf(where).sort())];
  });
}
