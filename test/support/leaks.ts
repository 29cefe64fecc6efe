// Set up before each file that shares its process. A file that leaves a fake clock behind fails
// here, instead of making a later file hang.
import { afterAll, expect, vi } from 'vitest';

const clocks = () => ({
  setTimeout,
  clearTimeout,
  setInterval,
  Date,
  performance,
  'Date.now': Reflect.get(Date, 'now'),
  'performance.now': Reflect.get(performance, 'now'),
});

const real = clocks();

afterAll(() => {
  vi.restoreAllMocks();
  const replaced = Object.entries(clocks()).filter(([name, value]) => value !== real[name]);
  expect(
    replaced.map(([name]) => name),
    'globals that this file left fake',
  ).toEqual([]);
});
