import {
  around,
  between,
  type Course,
  type Drill,
  drill,
  during,
  type Random,
  steady,
} from './world.js';

/** Log-normal, by Box and Muller's method. */
const skewed =
  (r: Random, median: number, sigma: number): Course =>
  () =>
    median * Math.exp(sigma * Math.sqrt(-2 * Math.log(1 - r())) * Math.cos(2 * Math.PI * r()));

/** Written after the rule was settled, and not used to change it. */
export const HELD_OUT = {
  'skewed times, daily swing': drill('healthy', 200, (r) => ({
    rate: (t) => 45 + 35 * Math.sin(t / 15),
    maxRate: 80,
    timeoutMs: 2500,
    serviceMs: skewed(r, 150, 0.9),
    workers: () => 30,
  })),
  'a cache in front': drill('healthy', 120, (r) => ({
    ...steady(90),
    instances: 3,
    timeoutMs: 400,
    serviceMs: (t) => (r() < during(40, 40, 0.2, 0.9)(t) ? 3 : between(r, 120, 260)),
  })),
  'a bad deploy, host by host': drill('partial', 180, (r) => ({
    ...steady(60),
    instances: 6,
    timeoutMs: 2000,
    serviceMs: skewed(r, 60, 0.5),
    failure: (t) => (t < 130 ? Math.min(1, Math.floor(t / 20) / 5) : 0.005),
  })),
  'two zones of three are dark': drill('partial', 200, (r) => ({
    ...steady(40),
    instances: 2,
    timeoutMs: 3000,
    hang: during(40, between(r, 60, 100), 2 / 3),
  })),
  'database failover': drill('down', 90, (r) => ({
    ...steady(240),
    instances: 12,
    timeoutMs: 500,
    serviceMs: skewed(r, 5, 0.7),
    hang: during(20, 8, 1),
    failure: during(28, between(r, 5, 15), 1),
  })),
  'crash loop': drill('down', 300, (r) => ({
    ...steady(25),
    timeoutMs: 5000,
    serviceMs: around(r, 250),
    failure: (t) => Number(t > 30 && t < 240 && t % 35 > 6),
  })),
  'an hour, a third of it down': drill('down', 3600, (r) => ({
    ...steady(3),
    instances: 3,
    timeoutMs: 15_000,
    serviceMs: skewed(r, 900, 0.6),
    failure: during(900, between(r, 1000, 1400), 1, 0.01),
  })),
  'a spike on a busy server': drill('overload', 90, (r) => ({
    rate: during(20, 10, 560, 240),
    maxRate: 560,
    instances: 2,
    timeoutMs: 1500,
    serviceMs: skewed(r, 45, 0.4),
    workers: () => 14,
  })),
  'a ramp, and late scaling': drill('overload', 240, (r) => ({
    rate: (t) => Math.min(120, 20 + t),
    maxRate: 120,
    instances: 5,
    timeoutMs: 4000,
    serviceMs: around(r, 300),
    workers: (t) => 12 + 10 * Math.max(0, Math.floor((t - 60) / 40)),
  })),
  'a slow disk': drill('overload', 120, (r) => ({
    ...steady(150),
    instances: 10,
    timeoutMs: 750,
    serviceMs: (t) => skewed(r, during(30, 50, 70, 12)(t), 0.5)(t),
    workers: () => 6,
  })),
  'a noisy neighbour': drill('overload', 180, (r) => ({
    ...steady(80),
    timeoutMs: 2000,
    serviceMs: around(r, 100),
    workers: (t) => Math.round(9 + 6 * Math.cos(t / 8)),
    queue: 60,
  })),
  'a full pool, with errors': drill('overload', 150, (r) => ({
    ...steady(100),
    instances: 4,
    timeoutMs: 10_000,
    serviceMs: skewed(r, 400, 0.5),
    workers: during(30, 80, 20, 80),
    queue: 8,
    failure: () => 0.03,
  })),
  'a quota, and a sale': drill('overload', 200, (r) => ({
    rate: during(50, 90, 75, 15),
    maxRate: 75,
    instances: 3,
    timeoutMs: 6000,
    serviceMs: skewed(r, 350, 0.4),
    quota: () => 25,
  })),
  'a quota that moves': drill('overload', 240, (r) => ({
    ...steady(60),
    timeoutMs: 60_000,
    serviceMs: skewed(r, 1500, 0.7),
    quota: (t) => [100, 45, 15, 30, 50, 100][Math.floor(t / 40)] ?? 100,
  })),
} satisfies Record<string, Drill>;
