import type { Catalog } from '../circuits/catalog.js';
import { OnceAMinute } from '../events/once-a-minute.js';
import type { CircuitEventBase, CircuitEventOf } from '../events/events.js';
import type { KeyCount } from '../events/history.js';
import { placeOf } from '../circuits/option-layers.js';
import type { AppLog } from './app-log.js';

const DONE = {
  trip: 'was tripped',
  'force-open': 'was forced open',
  'force-closed': 'was forced closed',
  reset: 'was reset',
  'probe-now': 'was told to probe now',
  configure: 'was configured',
  inject: 'had its injected fault replaced',
};

/** Users' text is quoted, so that it cannot forge a line. */
const quoted = (text: string): string => JSON.stringify(text);

const subject = ({ circuit, key }: CircuitEventBase): string =>
  placeOf(circuit) + (key === undefined ? '' : `, key ${quoted(key)},`);

const sentences = (...parts: (string | false | undefined)[]): string =>
  parts.filter(Boolean).join(' ');

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/** A reason from the fleet may hold what a person typed. */
const reasonOf = ({ trigger, reason }: { trigger: string; reason: string }): string =>
  trigger === 'fleet' ? `the fleet says ${quoted(reason)}` : reason;

/** Writes the log lines: one per opening, closing and action, and few for a long outage. */
export class EventLog {
  /** By circuit name, and apart for the circuit's keys, which share their lines. */
  private readonly warnings = { own: new OnceAMinute(), keys: new OnceAMinute() };
  private readonly keysAwaitingClose = new Set<string>();

  constructor(
    private readonly catalog: Catalog,
    private readonly log: AppLog,
  ) {}

  listen(): void {
    const { bus, history } = this.catalog;
    history.onKeyCount = (count) => this.moreKeys(count);
    // A manual change is told by its action's line.
    bus.on('opened', (event) => event.trigger !== 'manual' && this.opened(event));
    bus.on('closed', (event) => event.trigger !== 'manual' && this.closed(event));
    bus.on('action', (event) => this.acted(event));
    bus.on('store', (event) => {
      const { status, reason = '' } = event;
      if (status === 'up') this.log.log('The store is back, and circuits are shared again.', event);
      else this.log.warn(`The store is away, so circuits decide alone: ${quoted(reason)}.`, event);
    });
  }

  private opened(event: CircuitEventOf<'opened'>): void {
    const { circuit, key, from, lastFailure, retryAfterMs, window } = event;
    const warnings = key === undefined ? this.warnings.own : this.warnings.keys;
    if (from === 'closed' && key === undefined) warnings.restart(circuit);
    else if (!warnings.allows(circuit)) return;
    if (key !== undefined) this.keysAwaitingClose.add(circuit);

    const { settings, openKeys } = this.catalog.get(circuit);
    this.log.warn(
      sentences(
        `${subject(event)} ${from === 'closed' ? 'opened' : 'is still open'}: ${reasonOf(event)}.`,
        event.trigger === 'failures-in-a-row' &&
          `${window.failures} of the last ${window.calls} calls failed.`,
        lastFailure && `Last failure: ${quoted(`${lastFailure.name}: ${lastFailure.message}`)}.`,
        retryAfterMs !== undefined && `Next probe in ${seconds(retryAfterMs)}.`,
        !settings.enforce && 'This is a dry run, so calls go through.',
        key !== undefined && `Open keys: ${openKeys}, reported at most once a minute.`,
      ),
      event,
    );
  }

  /** The first key of the minute has had a line of its own. */
  private moreKeys(count: KeyCount): void {
    const { circuit, opened, keys = [] } = count;
    if (opened === 0) return;
    this.warnings.keys.restart(circuit);
    const names = keys.map(quoted).join(', ') + (opened > keys.length ? ', …' : '');
    this.log.warn(
      sentences(
        `${placeOf(circuit)}: more keys opened in the last minute: ${names} (${opened} in all).`,
        `Open keys: ${this.catalog.get(circuit).openKeys}.`,
      ),
      count,
    );
  }

  private closed(event: CircuitEventOf<'closed'>): void {
    const { circuit, key, durationMs, refused } = event;
    if (key !== undefined) {
      const last = this.catalog.get(circuit).openKeys === 0;
      if (!last || !this.keysAwaitingClose.delete(circuit)) return;
    }
    this.log.log(
      sentences(
        `${subject(event)} closed after ${seconds(durationMs)}: ${reasonOf(event)}.`,
        `Calls refused: ${refused}.`,
        key !== undefined && 'No key is open.',
      ),
      event,
    );
  }

  private acted(event: CircuitEventOf<'action'>): void {
    const { action, options, actor, instance, reason } = event;
    const line = sentences(
      `${subject(event)} ${DONE[action]}`,
      options && `with ${options}`,
      actor !== undefined && `by ${quoted(actor)}`,
      instance !== undefined && `on instance ${quoted(instance)}`,
    );
    const level = ['reset', 'probe-now', 'configure'].includes(action) ? 'log' : 'warn';
    this.log[level](`${line}${reason ? `: ${quoted(reason)}` : ''}.`, event);
  }
}
