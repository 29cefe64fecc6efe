import type { StoreHost } from '../circuits/store.js';
import type { RequestLoop } from './request-loop.js';
import { type Action, type Address, targetOf, MAX_ENTRIES } from './format.js';
import { placeOf } from '../options/values.js';

const NO_ROOM = -1;
const MAX_NAMED = 10;

export interface ActionEntry extends Action, Address {
  /** The length of a trip. */
  readonly wait?: number;
  /** A trip that Redis had, and has lost. */
  readonly restored?: boolean;
}

const describe = ({ action, name, key }: ActionEntry): string =>
  `${action} of ${placeOf(name)}${key === undefined ? '' : `, key ${JSON.stringify(key)}`}`;

/** This instance's own manual actions, until Redis has them. */
export class Outbox {
  /** With the local time of each. */
  private readonly unshared = new Map<ActionEntry, number>();

  constructor(
    private readonly requests: RequestLoop,
    private readonly host: StoreHost,
  ) {}

  add(entry: ActionEntry): void {
    if (this.unshared.size >= MAX_ENTRIES) this.unshared.delete(this.unshared.keys().next().value!);
    this.unshared.set(entry, performance.now());
    void this.send(entry);
  }

  has(entry: ActionEntry): boolean {
    return this.unshared.has(entry);
  }

  async synced(): Promise<boolean> {
    const awaited = [...this.unshared.keys()];
    const done = (): boolean => !awaited.some((entry) => this.has(entry));
    // The first request may only find that the store was flushed.
    for (let round = 0; round < 2 && !done(); round++) await this.requests.send({ op: 'ping' });
    return done();
  }

  /** Actions from before Redis first answered were stamped by the wall clock, which may be wrong. */
  restamp(): void {
    for (const [entry, madeAt] of this.unshared) entry.at = this.requests.clock.fromLocal(madeAt);
  }

  resend(): void {
    for (const entry of this.unshared.keys()) void this.send(entry);
  }

  /** At shutdown. */
  reportLost(): void {
    if (this.unshared.size === 0) return;
    const lost = [...this.unshared.keys()].slice(-MAX_NAMED).map(describe).join('; ');
    const more = this.unshared.size - MAX_NAMED;
    this.host.log.warn(
      `Shutting down, and these actions may not have reached other instances: ${lost}` +
        (more > 0 ? `; and ${more} before them.` : '.') +
        ' Repeat them on an instance that is running.',
    );
  }

  async send(entry: ActionEntry): Promise<void> {
    const { at, action, reason, actor, instance, session, wait, restored } = entry;
    const text = JSON.stringify({ at, action, reason, actor, instance, session });
    const op = action === 'trip' ? 'trip' : 'act';
    const result = await this.requests.send({ op, ...targetOf(entry), text, wait, restored });
    if (result === 0) this.unshared.delete(entry);
    else if (result === NO_ROOM) {
      this.host.bus.warnOf(
        'full store',
        `Redis already holds the limit of ${MAX_ENTRIES} circuits and keys, so this action applies on this instance only: ${describe(entry)}. ` +
          'Reset some keys, or use fewer.',
      );
    }
  }
}
