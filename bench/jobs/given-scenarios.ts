// Trouble that refusing other calls cannot mend, and real trouble that looks much like it. Each
// has a target of its own, which must hold on every seed.
import { all, beside, burst, each, every, pool, requests, requestsWith } from './callers.js';
import {
  type Caller,
  type Fault,
  type Incident,
  perSecond,
  type Scenario,
  scenario,
} from './workload.js';

const TOO_MANY: Fault = { error: 429, ms: 2 };
const BUG: Fault = { error: 'TypeError' };

const tenant = (share: number, served: number): Scenario =>
  scenario(requestsWith(10, 300, share, { ...TOO_MANY, retryAfter: 10 }), {
    ms: 100,
    target: { served },
  });

const lookUps = (share: number, fault: Fault, served: number): Scenario =>
  scenario(requestsWith(10, 300, share, fault), { target: { served } });

/** A job on a server with ample room, which needs 20 s for 10,000 items. */
const ample = (caller: Caller, fields?: Partial<Scenario>): Scenario =>
  scenario(caller, { ms: 100, workers: 50, target: { lost: 0, seconds: 120 }, ...fields });

const withBadItems = (items: number, isBad: (item: number) => boolean, fault: Fault): Scenario =>
  ample(
    each(items, Infinity, (item) => (isBad(item) ? { fault } : {})),
    { workers: 20 },
  );

const outage = (from: number, seconds: number, fault?: Fault): Incident => ({
  kind: 'outage',
  from,
  seconds,
  fault,
});

export const SCENARIOS = {
  'a tenant with 5% of the requests is over its quota': tenant(0.05, 98),
  'a tenant with 20% of the requests is over its quota': tenant(0.2, 95),
  'a tenant with half of the requests is over its quota': tenant(0.5, 95),
  'one node in eight gives quick 502s': scenario(requests(25, 200), {
    ms: 100,
    failure: 1 / 8,
    fault: { error: 502 },
    errorMs: 2,
    target: { served: 99 },
  }),
  'five requests in six hit a TypeError': lookUps(5 / 6, BUG, 95),
  '70% of look-ups throw a plain Error': lookUps(0.7, { error: 'Error' }, 95),
  '70% of look-ups throw a 503 whose cause is a 404': lookUps(0.7, { error: 'wrapped 404' }, 100),
  'a restart of 1.5 s, with Retry-After: 60': scenario(requests(20, 100), {
    incident: outage(20, 1.5, { error: 503, retryAfter: 60, ms: 2 }),
    target: { failed: 5 },
  }),
  'requests with retry, and a quarter of attempts fail': scenario(requests(5, 400), {
    failure: 0.25,
    options: { retry: true },
    target: { failed: 4 },
  }),
  'few requests, and a slowdown from 0.1 s to 1.8 s': scenario(requests(2, 300), {
    ms: 100,
    incident: { kind: 'slowdown', from: 60, seconds: Infinity, factor: 18 },
    target: { served: 95 },
  }),
  'a batch every ten minutes, down for two runs': scenario(
    every(600, 8, () => burst(80)),
    {
      incident: outage(1100, 800),
      target: { served: 99 },
    },
  ),
  'a job, and 5% of attempts get a 429 at any rate': ample(all(10_000), {
    failure: 0.05,
    fault: TOO_MANY,
    errorMs: 2,
  }),
  'a job, and half of attempts get a 429 for ten minutes': ample(all(10_000), {
    incident: { kind: 'brownout', from: 0, seconds: 600, share: 0.5, fault: TOO_MANY },
    // One item in 1,024 is unlucky ten times, under any client.
    target: { lost: 25, seconds: 720 },
  }),
  'a job, beside a request a second that always gets a 429': ample(
    beside(
      every(1, 3600, () => burst(1, { fault: TOO_MANY })),
      all(10_000),
    ),
  ),
  'every twentieth item gets a 429 with Retry-After: 60': withBadItems(
    2000,
    (item) => item % 20 === 19,
    { ...TOO_MANY, retryAfter: 60 },
  ),
  'the first 300 items hit a TypeError': withBadItems(3000, (item) => item < 300, BUG),
  '200 items in a row get a 500': withBadItems(3000, (item) => item >= 1000 && item < 1200, {
    error: 500,
  }),
  'a lock-out of 30 s beyond 5 a second': scenario(all(60), {
    ms: 100,
    quota: perSecond(5),
    lockout: { seconds: 30 },
    target: { lost: 0, seconds: 120 },
  }),

  'an outage of 20 s that shows only as a TypeError': ample(all(10_000), {
    incident: outage(5, 20, { ...BUG, ms: 5 }),
    target: { lost: 0 },
  }),
  'a pool of 20 in an outage of 30 minutes': scenario(pool(3000, 20), {
    ms: 100,
    errorMs: 2,
    incident: outage(5, 1800),
    target: { lost: 0 },
  }),
  'a small server whose rejections are plain Errors': scenario(all(3000), {
    ms: 100,
    workers: 10,
    queue: 5,
    fault: { error: 'Error' },
    target: { lost: 0, wasted: 15 },
  }),

  'a server hangs, with no timeout anywhere': scenario(requests(50, 100), {
    group: 'defaults',
    timeoutMs: Infinity,
    incident: { kind: 'pause', from: 20, seconds: 60 },
    target: { opensAfter: 6.5, spoiled: 0 },
  }),
  'a declared quota, and then Retry-After: 30 for everyone': scenario(all(80), {
    group: 'defaults',
    incident: outage(3.7, 30, { ...TOO_MANY, retryAfter: 30 }),
    options: { rateLimit: { limit: 5, per: '1s' } },
    itemOptions: { maxWait: '1m', retry: true },
    target: { sentMeanwhile: 2, lost: 0 },
  }),
  'a classic rule, and 1,000 at once to a server that takes 20': scenario(all(1000), {
    group: 'defaults',
    ms: 100,
    workers: 20,
    queue: 0,
    options: { failureThreshold: 50 },
    itemOptions: { maxWait: '1m', retry: true },
    target: { lost: 0 },
  }),
} satisfies Record<string, Scenario>;
