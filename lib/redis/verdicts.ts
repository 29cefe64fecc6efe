import type { SharedPartition } from '../circuits/store.js';
import type { Address, News, Reader, Verdict } from './format.js';
import { idOf, verdictSchema } from './format.js';

export interface Known extends Verdict, Address {
  readonly heardAt: number;
  /** This instance has closed since, and wants the fleet to. */
  overruled?: boolean;
  /** No lease is asked for until then. */
  deniedUntil?: number;
}

/** This instance's copy of the fleet's verdicts, also on circuits that it does not have yet. */
export class Verdicts {
  private readonly known = new Map<string, Known>();

  constructor(
    private readonly reader: Reader,
    private readonly lastActionAt: (address: Address) => number,
  ) {}

  values(): IterableIterator<Known> {
    return this.known.values();
  }

  of(partition: SharedPartition): Known | undefined {
    return this.known.size > 0 ? this.known.get(idOf(partition)) : undefined;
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

  /** Returns the verdicts that are new. */
  learn({ circuits, version, previous }: News, askedAt: number): Known[] {
    const whole = previous === undefined;
    const verdicts = this.reader.entries(verdictSchema, circuits);
    const fresh: Known[] = [];
    for (const id of new Set([...Object.keys(circuits), ...(whole ? this.known.keys() : [])])) {
      const [before, after] = [this.known.get(id), verdicts.get(id)];
      const overtaken =
        before && before.generation > version && (!whole || before.heardAt > askedAt);
      if (overtaken || before?.generation === after?.generation) continue;
      if (!after) {
        this.known.delete(id);
        continue;
      }
      const verdict: Known = { ...after, heardAt: performance.now() };
      this.known.set(id, verdict);
      if (!before || before.generation < after.generation) fresh.push(verdict);
      // A backup or a replica that lags must not bring back an outage that has ended.
      else verdict.overruled = after.open && (!before.open || before.overruled);
    }
    return fresh;
  }
}
