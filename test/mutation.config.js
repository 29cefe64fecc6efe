// The tests that `npm run mutate` runs against each mutant.
import { defineConfig } from 'vitest/config';
import base from '../vitest.config.js';

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    env: { TEST_LENGTH: 'short' },
    include: [
      'test/{adaptive,breaker,calls,jobs,quotas,registry}/*.test.ts',
      'test/nest/{decorator,features,health,hints,options,warnings}.test.ts',
    ],
    // These start a database or several servers, which is too slow to do for each mutant.
    exclude: [
      'test/calls/{classification,sockets}.test.ts',
      'test/quotas/{shared,shared-timing}.test.ts',
    ],
  },
});
