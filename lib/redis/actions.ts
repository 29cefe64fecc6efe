import type { Partition } from '../circuits/partition.js';
import type { ManualAction } from '../circuits/manual-control.js';
import type { StoreHost } from '../circuits/store.js';
import type { RequestLoop } from './request-loop.js';
import type { Decision } from './decisions.js';
import { actionSchema, type Address, type Entries, idOf, MAX_ENTRIES } from './format.js';
import { type ActionEntry, Outbox } from './outbox.js';
import type { Reader } from './reader.js';

/** Puts an action after the last one on its circuit or key, even within one microsecond. */
const TICK = 0.001;

/** Manual actions. Every instance remembers them all, and puts back any that Redis has lost. */
export class Actions {
  /** The latest override or reset of each circuit and key. */
  private readonly latest = new Map<string, ActionEntry>();
  /** The time of each action in Redis. Their number shows when some have been deleted. */
  readonly stored = new Map<string, number>();
  readonly outbox: Outbox;
  private firstAnswerAt?: number;

  constructor(
    private readonly host: StoreHost,
    private readonly requests: RequestLoop,
    private readonly reader: Reader,
    private readonly instance: string,
  ) {
    this.outbox = new Outbox(requests, host);
  }

  share(partition: Partition, { action, reason, actor }: ManualAction): void {
    const { name, key } = partition;
    const { clock, session } = this.requests;
    const id = idOf(partition);
    const at = Math.max(clock.now(), (this.latest.get(id)?.at ?? 0) + TICK);
    const wait = action === 'trip' ? partition.retryAfterMs() : undefined;
    const { instance } = this;
    const entry = { at, action, reason, actor, instance, session, name, key, wait };
    if (action !== 'trip') this.remember(id, entry);
    this.outbox.add(entry);
  }

  /** When the last override or reset was that covers this circuit or key. */
  lastAt({ name, key }: Address): number {
    return Math.max(...[{ name }, { name, key }].map((one) => this.latest.get(idOf(one))?.at ?? 0));
  }

  /** Returns whether it has obeyed any. */
  learn({ actions }: Entries): boolean {
    const firstAnswerAt = this.firstAnswer();
    const theirs = this.reader.entries(actionSchema, actions);
    for (const [id, text] of Object.entries(actions)) {
      if (text) this.stored.set(id, Math.max(theirs.get(id)?.at ?? 0, this.stored.get(id) ?? 0));
      else this.forgetReset(id);
    }

    let obeyed = false;
    for (const [id, entry] of [...theirs].sort(([, a], [, b]) => a.at - b.at)) {
      const ours = this.latest.get(id);
      // Of two at the same moment, the one that Redis kept wins.
      const loses =
        ours && (entry.at < ours.at || (entry.at === ours.at && entry.session === ours.session));
      if (loses || entry.action === 'trip') continue;
      this.remember(id, entry);
      // A reset from before this instance joined has done its work, unless there is an override to lift.
      const lifts = ours !== undefined && ours.action !== 'reset';
      if (entry.action === 'reset' && !lifts && entry.at <= firstAnswerAt) continue;
      this.obey(entry);
      obeyed = true;
    }
    return obeyed;
  }

  /** Gives a circuit that is created late the overrides that came before it. */
  adopt(name: string): void {
    for (const entry of this.latest.values()) {
      if (entry.name === name && entry.action !== 'reset') this.obey(entry);
    }
  }

  resend(): void {
    this.firstAnswer();
    this.outbox.resend();
  }

  /** Puts back what a scan did not find. */
  restore(): void {
    for (const [id, ours] of this.latest) {
      if ((this.stored.get(id) ?? 0) >= ours.at || this.outbox.has(ours)) continue;
      // A store that has filled up drops its oldest resets on purpose.
      const dropped = this.stored.size > MAX_ENTRIES / 2 && !this.stored.has(id);
      if (dropped && ours.action === 'reset') this.latest.delete(id);
      else void this.outbox.send(ours);
    }
  }

  restoreTrip({ name, key, trip, deadline }: Decision): void {
    if (!trip) return;
    // The script rounds the deadline down, so half a millisecond keeps it exactly as it was.
    void this.outbox.send({ ...trip, name, key, wait: deadline + 0.5 - trip.at, restored: true });
  }

  /** When Redis first answered, which is also when its clock became known. */
  private firstAnswer(): number {
    if (this.firstAnswerAt === undefined) this.outbox.restamp();
    return (this.firstAnswerAt ??= this.requests.clock.now());
  }

  private forgetReset(id: string): void {
    this.stored.delete(id);
    if (this.latest.get(id)?.action === 'reset') this.latest.delete(id);
  }

  private remember(id: string, entry: ActionEntry): void {
    this.latest.set(id, entry);
    if (this.latest.size <= 2 * MAX_ENTRIES) return;
    const oldestReset = [...this.latest].find(([, { action }]) => action === 'reset');
    if (oldestReset) this.latest.delete(oldestReset[0]);
  }

  private obey({ name, key, action, reason, actor, instance, at }: ActionEntry): void {
    const manual = { action, reason, actor, instance, at: this.requests.clock.toWall(at) };
    this.host.circuits.get(name)?.obey(key, manual);
  }
}
