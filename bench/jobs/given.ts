// These were picked because they show faults, so they are no sample of ordinary traffic.
import { all, arrivals, every, inTurn, pause, pool, slices, together } from './callers.js';
import { batch, job, perSecond, slow, type Workload } from './workload.js';

const cron = every(60, 10, () => all(1000));
const pages = every(2, 100, () => all(100));

export const GIVEN = {
  'cron job, a few quick errors': batch(cron, { failure: 0.01, errorMs: 2 }),
  'cron job, a few lost calls': batch(cron, { hang: 0.01 }),
  'pages of 100, 2% quick errors': batch(pages, { failure: 0.02, errorMs: 2 }),
  'a pool of 20, 5% quick errors': batch(pool(5000, 20), { failure: 0.05, errorMs: 2 }),
  'three slow answers, then a burst an hour later': batch(
    inTurn(pool(20, 1), all(3, 1200), pause(3600), all(100)),
  ),
  'lookups, then slow reports': batch(inTurn(pool(50, 1), pool(600, 50, 1300))),
  'one page in five is slow': batch(every(2, 100, (run) => all(30, run % 5 === 4 ? 1200 : 30))),
  'a thousand through ten connections': batch(cron, { ms: 15, workers: 10 }),
  'cron job, down for one run': batch(
    every(300, 10, () => all(200)),
    { incident: { kind: 'outage', from: 590, seconds: 60 } },
  ),

  'transcodes of five minutes, from a cold start': slow(arrivals(0.2, 1800, () => 300_000)),
  'look-ups, then a pool of reports of a minute': slow(inTurn(pool(200, 4), pool(300, 30, 60_000))),
  'a model that takes 2 to 120 s': slow(arrivals(1, 900, (random) => 2000 * 60 ** (random() ** 2))),
  'one call in twenty takes 40 s': slow(
    arrivals(10, 200, (random) => (random() < 0.05 ? 40_000 : 30)),
  ),
  'a few exports at night, and a look-up among them': slow(
    inTurn(
      pool(100, 1),
      together(
        every(4, 6, () => all(1, 120_000)),
        inTurn(
          pause(45),
          every(10, 6, () => all(1)),
        ),
      ),
    ),
  ),
  'long polls, once the queue is empty': slow(
    inTurn(pool(1000, 10), pool(100, 10, 20_000), pool(1000, 10)),
  ),
  'slices that each take 20 s to drain': slow(inTurn(pool(50, 1), slices(4000, 1000, 0)), {
    ms: 200,
    workers: 10,
  }),
  'a pool of 1,000 through ten connections': slow(inTurn(pool(50, 1), pool(5000, 1000)), {
    ms: 200,
    workers: 10,
  }),
  'the dependency pauses for 3 s': slow(
    arrivals(50, 60, () => 30),
    { workers: 100, incident: { kind: 'pause', from: 20, seconds: 3 } },
  ),

  'healthy, all at once': job({ items: 2000, ms: 200 }),
  'a blip': job({
    items: 3000,
    size: 20,
    errorMs: 2,
    incident: { kind: 'outage', from: 1, seconds: 0.15 },
  }),
  'one in ten fails': job({ items: 3000, size: 20, ms: 300, failure: 0.1 }),
  'an outage of 45 s': job({
    items: 6000,
    size: 20,
    ms: 100,
    errorMs: 2,
    incident: { kind: 'outage', from: 10, seconds: 45 },
  }),
  'a hang of 30 s': job({
    items: 6000,
    size: 20,
    ms: 100,
    incident: { kind: 'hang', from: 10, seconds: 30 },
  }),
  'a small server, all at once': job({ items: 5000, ms: 50, workers: 10 }),
  'a server that sheds, all at once': job({ items: 5000, ms: 100, workers: 20, queue: 5 }),
  'a quota, and a pool': job({ items: 3000, size: 20, quota: perSecond(100) }),
  'a quota, all at once': job({ items: 3000, ms: 100, quota: perSecond(50) }),
  'slow calls on a quota': job({
    items: 1000,
    size: 100,
    ms: 4000,
    timeoutMs: 30_000,
    quota: perSecond(5),
  }),
  'four instances on one quota': job({
    items: 4000,
    size: 80,
    ms: 100,
    instances: 4,
    quota: perSecond(60),
  }),

  'live calls beside a job, on a small server': job({
    items: 6000,
    size: 200,
    liveRate: 40,
    ms: 100,
    timeoutMs: 1000,
    workers: 10,
  }),
  'live calls beside a job, on a quota': job({
    items: 6000,
    size: 50,
    liveRate: 40,
    ms: 100,
    timeoutMs: 1000,
    quota: perSecond(100),
  }),
} satisfies Record<string, Workload>;
