import type { CircuitSnapshot } from 'nestjs-circuit-breaker';
import type { Work } from '../drills/play.js';
import { seeded } from '../drills/world.js';
import { asClient } from '../settings.js';
import { inVirtualTime } from '../virtual-time.js';
import { type Item, itemOf, luckOf, succeeds } from './luck.js';
import { server } from './server.js';
import { type Caller, type How, incidentAt, isBatch, type Workload } from './workload.js';

/** Only the control and a trace may look at `doomed`, which says that no attempt can succeed. */
export type Guard = (work: Work, doomed?: boolean) => Promise<unknown>;

/** One instance of an app. */
export interface Client {
  /** For the items of a job, which may wait and be retried. */
  readonly patient: Guard;
  /** For live calls and batches, which may not. */
  readonly urgent: Guard;
  readonly snapshot?: () => CircuitSnapshot;
}

/** Gives each of the workload's instances a client. */
export type Contestant = (workload: Workload) => Promise<Client[]>;

/** Doomed items are in none of these counts, nor are live calls whose one attempt had to fail. */
export interface Tally {
  calls: number;
  served: number;
  attempts: number;
  liveCalls: number;
  liveServed: number;
  /** When the last item ended. */
  seconds: number;
  /** The longest time from the start of a run of the job until one of its items was served. */
  servedSeconds: number;
  /** Every live call, whatever its luck, and those of them that were served. */
  requests: number;
  requestsServed: number;
  /** Of `liveCalls`, those that were sent and not served. */
  spoiled: number;
  /** When an open circuit first refused a live call, in seconds. */
  openedAt: number;
  /** Attempts in the incident, after its first error had come back. */
  sentMeanwhile: number;
}

const emptyTally = (): Tally => ({
  calls: 0,
  served: 0,
  attempts: 0,
  liveCalls: 0,
  liveServed: 0,
  seconds: 0,
  servedSeconds: 0,
  requests: 0,
  requestsServed: 0,
  spoiled: 0,
  openedAt: Infinity,
  sentMeanwhile: 0,
});

const nothing = (): void => {};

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
    const ask = server(workload);
    const kind = isBatch(workload) ? 'urgent' : 'patient';
    const tally = emptyTally();
    let items = 0;
    let incidentIsKnown = false;

    const ended = (): void => void (tally.seconds = clock.now / 1000);
    const isOfUse = (askedAt: number): boolean => clock.now - askedAt <= workload.usefulMs;

    function attempt(item: Item): Promise<void> {
      const answer = asClient(workload, () => ask(item));
      if (incidentAt(workload, clock.now)) {
        if (incidentIsKnown) tally.sentMeanwhile++;
        else answer.catch(() => (incidentIsKnown = true));
      }
      return answer;
    }

    function callItem(how?: How): Promise<void> {
      const protect = clients[items % clients.length]![kind];
      const item = itemOf(workload, seed, items++, how);
      if (item.hopeless) return callHopeless(protect, item);
      if (item.fault) return protect(() => attempt(item), true).then(nothing, nothing);
      const askedAt = clock.now;
      tally.calls++;
      return protect(() => (tally.attempts++, attempt(item))).then(() => {
        ended();
        if (kind === 'urgent' && !isOfUse(askedAt)) return;
        tally.served++;
        tally.servedSeconds = Math.max(tally.servedSeconds, (clock.now - (how?.since ?? 0)) / 1000);
      }, ended);
    }

    /**
     * The dependency and the contestant see all its attempts, but the caller goes on after the
     * first. Otherwise the job's time would mostly measure the delays between hopeless retries.
     */
    function callHopeless(protect: Guard, item: Item): Promise<void> {
      return new Promise((goOn) => {
        protect(() => {
          if (workload.timeoutMs < Infinity) setTimeout(goOn, workload.timeoutMs);
          return attempt(item).finally(goOn);
        }, true).catch(() => goOn());
      });
    }

    function callLive(how: How): Promise<void> {
      const { urgent } = clients[tally.requests % clients.length]!;
      const item = itemOf(workload, seed, -++tally.requests, how);
      const luck = luckOf(workload, item, clock.now);
      const counts = Number(succeeds(luck, workload) && luck.serviceMs <= workload.usefulMs);
      const askedAt = clock.now;
      let wasSent = false;
      tally.liveCalls += counts;
      return urgent(() => ((wasSent = true), attempt(item)), item.fault !== undefined).then(
        () => {
          if (!isOfUse(askedAt)) return;
          tally.liveServed += counts;
          tally.requestsServed++;
        },
        ({ code }: { code?: unknown }) => {
          if (wasSent) tally.spoiled += counts;
          if (code === 'CIRCUIT_OPEN') tally.openedAt = Math.min(tally.openedAt, clock.now / 1000);
        },
      );
    }

    let over = false;
    void caller({
      call: (how) => (how?.live ? callLive(how) : callItem(how)),
      random: seeded(seed),
    }).then(() => (over = true));
    await clock.runUntil(LONGEST_RUN_MS, () => over);
    if (!over) ended();
    return tally;
  });
}
