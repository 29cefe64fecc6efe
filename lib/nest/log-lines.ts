// The log's line for each kind of event.
import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { CircuitEventBase, CircuitEventOf } from '../types/events.js';
import { counted, limitInWords, words } from '../events/words.js';
import type { Opening, Period } from '../history/period.js';
import { LISTED_PER_MINUTE } from '../history/thinning.js';
import { placeOf } from '../options/values.js';

const DONE = {
  trip: 'was tripped',
  'force-open': 'was forced open',
  'force-closed': 'was forced closed',
  reset: 'was reset',
  'probe-now': 'was told to probe now',
  configure: 'was configured',
  inject: 'had a fault injected',
};

/** Users' text is quoted, so that it cannot forge a line. */
const quoted = (text: string): string => JSON.stringify(text);

const subject = ({ circuit, key }: CircuitEventBase): string =>
  placeOf(circuit) + (key === undefined ? '' : `, key ${quoted(key)},`);

const duration = (ms: number): string =>
  ms < 1000 ? `${Math.ceil(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;

const nextProbe = (ms: number): string =>
  ms > 0 ? `Next probe in ${duration(ms)}.` : 'The next call may go through as a probe.';

const DRY_RUN = 'This is a dry run, so calls go through.';

const UNKNOWN_ERROR =
  "No built-in rule knows this error. If it is not the dependency's fault, say so in classifyError.";

const leftOut = ({ unlisted }: Opening): string | false =>
  unlisted !== undefined && `Similar changes not logged since the last such line: ${unlisted}.`;

/** A reason from the fleet may hold what a person typed. */
const reasonOf = ({ trigger, reason }: { trigger: string; reason: string }): string =>
  trigger === 'fleet' ? `the shared state in Redis says ${quoted(reason)}` : reason;

export function opened(event: Opening & { type: 'opened' }, circuit: NamedCircuit): string {
  const { settings, openKeys } = circuit;
  const { key, from, lastFailure, retryAfterMs, window } = event;
  return words(
    `${subject(event)} ${from === 'closed' ? 'opened' : 'is still open'}: ${reasonOf(event)}.`,
    event.trigger === 'failures-in-a-row' &&
      `${window.failures} of the last ${counted(window.calls, 'call')} failed.`,
    lastFailure && `Last failure: ${quoted(`${lastFailure.name}: ${lastFailure.message}`)}.`,
    lastFailure && circuit.peek(key)?.failure?.isUnknown && UNKNOWN_ERROR,
    retryAfterMs !== undefined && nextProbe(retryAfterMs),
    !settings.enforce && DRY_RUN,
    leftOut(event),
    key !== undefined && `Open keys: ${openKeys}.`,
  );
}

/** A summary has a line as it begins, and one with its counts as it ends. */
export function summary({ circuit, kind, end, counts, keys = [] }: Period): string {
  const what =
    kind === 'flood'
      ? `more than ${LISTED_PER_MINUTE} keys had trouble in a minute`
      : 'it was opened or limited only briefly';
  if (end === undefined) return `${placeOf(circuit)}: ${what}. More of the kind are only counted.`;
  return words(
    `${placeOf(circuit)}: ${what}. Openings not logged: ${counts.opened ?? 0}. Limits not logged: ${counts.limited ?? 0}.`,
    keys.length > 0 && `The keys include ${keys.map(quoted).join(', ')}.`,
  );
}

export const closed = (event: CircuitEventOf<'closed'>, { openKeys }: NamedCircuit): string =>
  words(
    `${subject(event)} closed after ${duration(event.durationMs)}: ${reasonOf(event)}.`,
    `Calls refused: ${event.refused}.`,
    event.key !== undefined && openKeys === 0 && 'No key is open.',
  );

export function limited(
  event: Opening & { type: 'limited' },
  { settings }: NamedCircuit,
  ageMs: number,
): string {
  return words(
    `${subject(event)} is limited to ${limitInWords(event.limit)}: ${event.reason}.`,
    ageMs >= 1000 && `This began ${duration(ageMs)} ago.`,
    !settings.enforce && DRY_RUN,
    leftOut(event),
  );
}

export const unlimited = (event: CircuitEventOf<'unlimited'>): string =>
  words(
    `${subject(event)} is no longer limited, after ${duration(event.durationMs)}: ${event.reason}.`,
    event.refused > 0 && `Calls over the limit: ${event.refused}.`,
  );

export function action(event: CircuitEventOf<'action'>): string {
  const { options, actor, instance, reason } = event;
  const faultEnded = event.action === 'inject' && !options;
  const line = words(
    `${subject(event)} ${faultEnded ? 'had its fault ended' : DONE[event.action]}`,
    options && `with ${options}`,
    actor !== undefined && `by ${quoted(actor)}`,
    instance !== undefined && `on instance ${quoted(instance)}`,
  );
  return `${line}${reason ? `: ${quoted(reason)}` : ''}.`;
}

export const timeout = (event: CircuitEventOf<'timeout'>): string =>
  `${subject(event)} had a call time out after ${event.timeoutMs} ms. ` +
  'Check the dependency, and that the timeout suits it. This is logged at most once a minute.';

export const store = ({ status, reason = '' }: CircuitEventOf<'store'>): string =>
  status === 'up'
    ? 'Redis is available again, and circuits share their state with other instances.'
    : `Redis is unavailable, so this instance goes on with its own circuit state: ${quoted(reason)}. ` +
      'No call fails because of this. Check Redis and the connection to it.';
