import type { Catalog } from '../circuits/catalog.js';
import { Digest, type Digested } from '../events/digest.js';
import { OnceAMinute } from '../events/once-a-minute.js';
import type { CircuitEventBase, CircuitEventOf } from '../events/events.js';
import type { KeyCount } from '../events/key-counts.js';
import { placeOf } from '../circuits/option-layers.js';
import type { AppLog } from './app-log.js';

const DONE = {
  trip: 'was tripped',
  'force-open': 'was forced open',
  'force-closed': 'was forced closed',
  reset: 'was reset',
  'probe-now': 'was told to probe now',
  configure: 'was configured',
  inject: 'was given a fault',
};

/** Users' text is quoted, so that it cannot forge a line. */
const quoted = (text: string): string => JSON.stringify(text);

const subject = ({ circuit, key }: CircuitEventBase): string =>
  placeOf(circuit) + (key === undefined ? '' : `, key ${quoted(key)},`);

const sentences = (...parts: (string | false | undefined)[]): string =>
  parts.filter(Boolean).join(' ');

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

const DRY_RUN = 'This is a dry run, so calls go through.';

const leftOut = ({ unlisted }: Digested): string | false =>
  unlisted !== undefined && `Left out since the last such line: ${unlisted}.`;

/** A reason from the fleet may hold what a person typed. */
const reasonOf = ({ trigger, reason }: { trigger: string; reason: string }): string =>
  trigger === 'fleet' ? `the fleet says ${quoted(reason)}` : reason;

const isKeyOpening = ({ key, from, trigger }: CircuitEventOf<'opened'>): boolean =>
  key !== undefined && from === 'closed' && trigger !== 'fleet';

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
    const { bus, history, isAdaptive } = this.catalog;
    // The history picks the keys to name.
    history.onEntry = (entry) => {
      if (entry.type === 'keys') this.moreKeys(entry);
      else if (entry.type === 'opened' && isKeyOpening(entry)) this.opened(entry);
    };
    new Digest(
      { isAdaptive, isEager: () => true, tell: (event) => this.tell(event) },
      bus,
    ).listen();
    bus.on('action', (event) => this.acted(event));
    bus.on('store', (event) => {
      const { status, reason = '' } = event;
      if (status === 'up') this.log.log('The store is back, and circuits are shared again.', event);
      else this.log.warn(`The store is away, so circuits decide alone: ${quoted(reason)}.`, event);
    });
  }

  private tell(event: Digested): void {
    if (event.type === 'limited') return this.limited(event);
    if (event.type === 'unlimited') return this.unlimited(event);
    // A manual change is told by its action's line.
    if (event.trigger === 'manual') return;
    if (event.type === 'closed') this.closed(event);
    else if (!isKeyOpening(event)) this.opened(event);
  }

  private limited(event: Digested & { type: 'limited' }): void {
    const { concurrency, rate } = event.limit;
    const limits = [
      concurrency && `${concurrency} calls in flight`,
      rate && `${rate} calls a second`,
    ];
    const line = sentences(
      `${subject(event)} is limited to ${limits.filter(Boolean).join(' and ')}: ${event.reason}.`,
      !this.catalog.get(event.circuit).settings.enforce && DRY_RUN,
      leftOut(event),
    );
    this.log.warn(line, event);
  }

  private unlimited(event: CircuitEventOf<'unlimited'>): void {
    const { durationMs, reason, refused } = event;
    const line = `${subject(event)} is no longer limited, after ${seconds(durationMs)}: ${reason}.`;
    this.log.log(`${line} Calls over the limit: ${refused}.`, event);
  }

  private opened(event: Digested & { type: 'opened' }): void {
    const { circuit, key, from, lastFailure, retryAfterMs, window } = event;
    const warnings = key === undefined ? this.warnings.own : this.warnings.keys;
    if ((from === 'closed' && key === undefined) || isKeyOpening(event)) warnings.restart(circuit);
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
        !settings.enforce && DRY_RUN,
        leftOut(event),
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
    const faultEnded = action === 'inject' && !options;
    const line = sentences(
      `${subject(event)} ${faultEnded ? 'had its fault ended' : DONE[action]}`,
      options && `with ${options}`,
      actor !== undefined && `by ${quoted(actor)}`,
      instance !== undefined && `on instance ${quoted(instance)}`,
    );
    const level = ['reset', 'probe-now', 'configure'].includes(action) ? 'log' : 'warn';
    this.log[level](`${line}${reason ? `: ${quoted(reason)}` : ''}.`, event);
  }
}
