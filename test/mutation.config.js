// The tests that `npm run mutate` runs against each mutant.
import { defineConfig } from 'vitest/config';
import base from '../vitest.config.js';

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    include: [
      'test/{adaptive,breaker,calls,jobs,quotas,registry}/*.test.ts',
      'test/nest/{decorator,features,health,hints,options}.test.ts',
    ],
    // These start a database or a server, which is too slow to do for each mutant.
    exclude: ['test/calls/{classification,sockets}.test.ts', 'test/quotas/{shared,shared-timing}.test.ts'],
  },
});
