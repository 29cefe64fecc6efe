// These clients are too heavy for the root package, so `npm run test:sdks` installs them here.
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import root from '../../vitest.config.js';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  resolve: root.resolve,
  test: {
    include: ['test/sdks/*.test.ts'],
    // Google's libraries would otherwise look for a metadata server.
    env: { METADATA_SERVER_DETECTION: 'none' },
    testTimeout: 90_000,
  },
});
