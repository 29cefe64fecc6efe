import { MANUAL_ACTIONS } from '../../circuits/manual-control.js';
import type { CircuitAction } from '../../types/events.js';
import type { Action } from '../../history/period.js';
import { type Incident, isOverride } from '../../history/incidents.js';
import { toWallTime } from '../../events/reports.js';
import { words } from '../../events/words.js';
import { duration, type FormatTime, quoted } from './wording.js';

const ACTIONS: Record<CircuitAction, [label: string, done: string]> = {
  trip: ['Tripped', 'It was tripped'],
  'force-open': ['Forced open', 'It was forced open'],
  'force-closed': ['Forced closed', 'It was forced closed'],
  reset: ['Reset', 'It was reset'],
  'probe-now': ['Told to probe', 'Its wait for a probe was ended'],
  configure: ['Configured', 'Its options were changed'],
  inject: ['Fault injected', 'A fault was injected'],
};

function wordsFor({ action, options }: Action): [label: string, done: string] {
  if (action === 'inject' && !options) return ['Fault ended', 'The injected fault was ended'];
  // A later release in the same fleet may have more actions.
  return ACTIONS[action] ?? [action, `The action ${quoted(action)} was taken`];
}

export function actionInWords(action: Action): { what: string; text: string } {
  const { actor, instance, reason } = action;
  // A shared action reaches the whole fleet, and any other only the instance that took it.
  const place = (MANUAL_ACTIONS as readonly string[]).includes(action.action) ? 'from' : 'on';
  const [what, done] = wordsFor(action);
  const who = words(done, actor && `by ${actor}`, instance && `${place} ${instance}`);
  return {
    what,
    text: words(reason ? `${who}: ${quoted(reason)}.` : `${who}.`, detailsOf(action)),
  };
}

function detailsOf({ action, at, fault, options }: Action): string | undefined {
  if (action === 'configure') return `They now have ${options}, with durations in ms.`;
  // Release 0.2 kept a fault only as text.
  if (!fault) return options && `It was ${options}.`;
  const effects = [
    fault.failureRate && `${fault.failureRate}% of attempts fail`,
    fault.delayMs && `each attempt lags by ${duration(fault.delayMs)}`,
  ];
  const effect = effects.filter(Boolean).join(' and ') || 'it changes nothing';
  return `For up to ${duration(Date.parse(fault.until) - Date.parse(at))}, ${effect}.`;
}

/** A key's override has no effect while its whole circuit has one. */
export function outrankedText(own: Incident, all: Incident[], formatTime: FormatTime): string {
  if (own.key === undefined || !isOverride(own)) return '';
  const ofWhole = all.filter((one) => one.circuit === own.circuit && one.key === undefined);
  const whole = ofWhole.findLast(
    (one) => isOverride(one) && one.start < own.end && one.end > own.start,
  );
  const end = whole && Math.min(whole.end, own.end);
  if (end === Infinity) return 'The override of the whole circuit comes first.';
  return end
    ? `The override of the whole circuit came first until ${formatTime(toWallTime(end))}.`
    : '';
}
