import type { Catalog } from '../circuits/catalog.js';
import { EventSampler, type Sampled } from './event-sampler.js';
import { OnceAMinute } from '../events/once-a-minute.js';
import type { CircuitEventOf } from '../events/events.js';
import { type KeyCount, KeyCounts } from './key-counts.js';
import type { Limit } from '../pipeline/contracts.js';
import type { AppLog } from './app-log.js';
import {
  actionLine,
  closedLine,
  limitedLine,
  moreKeysLine,
  openedLine,
  storeLine,
  timeoutLine,
  unlimitedLine,
} from './log-lines.js';

const isKeyOpening = ({ key, from, trigger }: CircuitEventOf<'opened'>): boolean =>
  key !== undefined && from === 'closed' && trigger !== 'fleet';

/** Decides which lines are logged: one per opening, closing and action, and few for a long outage. */
export class EventLog {
  /** By circuit name, and apart for the circuit's keys, which share their lines. */
  private readonly warnings = { own: new OnceAMinute(), keys: new OnceAMinute() };
  private readonly timeouts = new OnceAMinute();
  private readonly keysAwaitingClose = new Set<string>();
  private readonly keyCounts = new KeyCounts((count) => this.moreKeys(count));

  constructor(
    private readonly catalog: Catalog,
    private readonly log: AppLog,
  ) {}

  listen(): void {
    const { bus, isAdaptive } = this.catalog;
    bus.onClose(() => this.keyCounts.endAll());
    const limitOf = (circuit: string): Limit | undefined => this.catalog.get(circuit).root.limit();
    new EventSampler({ isAdaptive, limitOf, write: (event) => this.write(event) }, bus).listen();
    bus.on('action', (event) => this.acted(event));
    bus.on('timeout', (event) => {
      if (this.timeouts.allows(event.circuit)) this.log.warn(timeoutLine(event), event);
    });
    bus.on('store', (event) =>
      this.log[event.status === 'up' ? 'log' : 'warn'](storeLine(event), event),
    );
  }

  private write(event: Sampled): void {
    if (event.type === 'limited') return this.limited(event);
    if (event.type === 'unlimited') return this.log.log(unlimitedLine(event), event);
    // A manual change is written by its action's line.
    if (event.trigger === 'manual') return;
    if (event.type === 'closed') this.closed(event);
    else if (!isKeyOpening(event) || !this.keyCounts.opened(event)) this.opened(event);
  }

  private limited(event: Sampled & { type: 'limited' }): void {
    this.log.warn(limitedLine(event, this.catalog.get(event.circuit)), event);
  }

  private opened(event: Sampled & { type: 'opened' }): void {
    const { circuit, key, from } = event;
    const warnings = key === undefined ? this.warnings.own : this.warnings.keys;
    if ((from === 'closed' && key === undefined) || isKeyOpening(event)) warnings.restart(circuit);
    else if (!warnings.allows(circuit)) return;
    if (key !== undefined) this.keysAwaitingClose.add(circuit);
    this.log.warn(openedLine(event, this.catalog.get(circuit)), event);
  }

  /** The first key of the minute has had a line of its own. */
  private moreKeys(count: KeyCount): void {
    this.warnings.keys.restart(count.circuit);
    this.log.warn(moreKeysLine(count, this.catalog.get(count.circuit)), count);
  }

  private closed(event: CircuitEventOf<'closed'>): void {
    const { circuit, key } = event;
    if (key !== undefined) {
      this.keyCounts.closed(event);
      if (!this.keysAwaitingClose.has(circuit) || this.catalog.get(circuit).openKeys > 0) return;
      this.keysAwaitingClose.delete(circuit);
    }
    this.log.log(closedLine(event), event);
  }

  private acted(event: CircuitEventOf<'action'>): void {
    const level = ['reset', 'probe-now', 'configure'].includes(event.action) ? 'log' : 'warn';
    this.log[level](actionLine(event), event);
  }
}
