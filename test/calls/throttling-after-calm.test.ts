import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, succeed } from '../support/calls.js';
import { httpError } from '../support/load.js';

describe.each([false, '2s'])('an adaptive circuit with timeout: %s', (timeout) => {
  test.each([900, 1100, 3000])(
    'is not opened by 20 concurrent 429s after %d healthy calls',
    async (healthy) => {
      const { circuit, events } = await circuitWith({ adaptive: true, timeout });
      await succeed(circuit, healthy);
      const calls = Array.from({ length: 20 }, () => begin(circuit));
      await tick(10);
      for (const call of calls) await call.fail(httpError(429));
      expect(events).toEqual([]);
      expect(await succeed(circuit)).toBe('ok');
    },
  );
});
