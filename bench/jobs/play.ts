import type { CircuitSnapshot } from 'nestjs-circuit-breaker';
import type { Protect } from '../drills/play.js';
import { seeded } from '../drills/world.js';
import { inVirtualTime } from '../virtual-time.js';
import { type Item, itemOf, luckOf, succeeds } from './luck.js';
import { server } from './server.js';
import type { Caller, Workload } from './workload.js';

/** One instance of an app. */
export interface Client {
  /** For the items of a job, which may wait and be retried. */
  readonly patient: Protect;
  /** For live calls and harmless batches, which may not. */
  readonly urgent: Protect;
  readonly snapshot?: () => CircuitSnapshot;
}

/** Gives each of the workload's instances a client. */
export type Contestant = (workload: Workload) => Promise<Client[]>;

/** Hopeless items are in none of these counts, nor are live calls whose one attempt had to fail. */
export interface Tally {
  calls: number;
  served: number;
  attempts: number;
  liveCalls: number;
  liveServed: number;
  /** When the last item ended. */
  seconds: number;
}

/** A run is ended here, and the calls that it has not served are lost. */
const LONGEST_RUN_MS = 6 * 3_600_000;

/** Plays a workload in virtual time. */
export function play(
  workload: Workload,
  caller: Caller,
  contestant: Contestant,
  seed: number,
): Promise<Tally> {
  return inVirtualTime(seeded(seed + 1), async (clock) => {
    const clients = await contestant(workload);
    const attempt = server(workload);
    const kind = workload.group === 'harmless' ? 'urgent' : 'patient';
    const tally = { calls: 0, served: 0, attempts: 0, liveCalls: 0, liveServed: 0, seconds: 0 };
    let [items, liveItems] = [0, 0];

    const ended = (): void => void (tally.seconds = clock.now / 1000);
    const served = (): void => (tally.served++, ended());

    function callItem(ms?: number): Promise<void> {
      const protect = clients[items % clients.length]![kind];
      const item = itemOf(workload, seed, items++, ms);
      if (item.hopeless) return callHopeless(protect, item);
      tally.calls++;
      return protect(() => (tally.attempts++, attempt(item))).then(served, ended);
    }

    /**
     * The dependency and the contestant see all its attempts, but the caller goes on after the
     * first. Otherwise the job's time would mostly measure the delays between hopeless retries.
     */
    function callHopeless(protect: Protect, item: Item): Promise<void> {
      return new Promise((goOn) => {
        protect(() => {
          if (workload.timeoutMs < Infinity) setTimeout(goOn, workload.timeoutMs);
          return attempt(item).finally(goOn);
        }).catch(() => goOn());
      });
    }

    function callLive(): Promise<void> {
      const { urgent } = clients[liveItems % clients.length]!;
      const item = itemOf(workload, seed, -++liveItems);
      const counts = Number(succeeds(luckOf(workload, item, clock.now), workload));
      tally.liveCalls += counts;
      return urgent(() => attempt(item)).then(
        () => void (tally.liveServed += counts),
        () => {},
      );
    }

    let over = false;
    void caller({
      call: (how) => (how?.live ? callLive() : callItem(how?.ms)),
      random: seeded(seed),
    }).then(() => (over = true));
    await clock.runUntil(LONGEST_RUN_MS, () => over);
    if (!over) ended();
    return tally;
  });
}
