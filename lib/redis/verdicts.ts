import type { SharedPartition } from '../circuits/store.js';
import type { Address, Entries, Reader, Verdict } from './format.js';
import { idOf, verdictSchema } from './format.js';

export interface Known extends Verdict, Address {
  readonly heardAt: number;
  /** This instance knows better, and wants the fleet to close. */
  overruled?: boolean;
  /** The start of the outage on the wall clock, kept so that it reads the same each time. */
  shownStart?: number;
}

/** This instance's copy of the fleet's verdicts, also on circuits that it does not have yet. */
export class Verdicts {
  private readonly known = new Map<string, Known>();
  /** Those that the present reading of the state has not come across. */
  private unseen = new Set<string>();

  constructor(
    private readonly reader: Reader,
    private readonly lastActionAt: (address: Address) => number,
  ) {}

  values(): IterableIterator<Known> {
    return this.known.values();
  }

  of(address: Address): Known | undefined {
    return this.known.size > 0 ? this.known.get(idOf(address)) : undefined;
  }

  saysOpen(id: string): boolean {
    return this.known.get(id)?.open ?? false;
  }

  /** Whether it says open, and nothing later has said otherwise. */
  holds(verdict: Known): boolean {
    const { open, overruled, trip, since } = verdict;
    return open && !overruled && (trip?.at ?? since) > this.lastActionAt(verdict);
  }

  /** The verdict, if it is what holds the partition open. */
  followedBy(partition: SharedPartition): Known | undefined {
    const verdict = this.of(partition);
    return verdict && this.holds(verdict) && partition.takesPart() ? verdict : undefined;
  }

  drop(verdict: Known): void {
    if (this.of(verdict) === verdict) this.known.delete(idOf(verdict));
  }

  readingStarted(): void {
    this.unseen = new Set(this.known.keys());
  }

  readingEnded(): void {
    for (const id of this.unseen) this.known.delete(id);
    this.unseen.clear();
  }

  /** Returns the verdicts that are new. */
  learn({ circuits }: Entries, version: number, askedAt = -Infinity): Known[] {
    const verdicts = this.reader.entries(verdictSchema, circuits);
    const fresh: Known[] = [];
    for (const id of Object.keys(circuits)) {
      this.unseen.delete(id);
      const [before, after] = [this.known.get(id), verdicts.get(id)];
      const overtaken = before && before.generation > version && before.heardAt > askedAt;
      if (overtaken || before?.generation === after?.generation) continue;
      if (!after) {
        this.known.delete(id);
      } else if (before?.open && after.open && before.since === after.since && !after.trip) {
        // Release 0.1 tells everyone of each failed probe, which is no news.
        before.generation = after.generation;
      } else {
        const verdict: Known = { ...after, heardAt: performance.now() };
        this.known.set(id, verdict);
        if (!before || before.generation < after.generation) fresh.push(verdict);
        // A backup or a replica that lags must not bring back an outage that has ended.
        else verdict.overruled = after.open && (!before.open || before.overruled);
      }
    }
    return fresh;
  }
}
