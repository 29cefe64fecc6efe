import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import './scripts/embed.js';

const lib = fileURLToPath(new URL('lib', import.meta.url));

export default defineConfig({
  resolve: {
    alias: [{ find: /^nestjs-circuit-breaker(\/\w+)?$/, replacement: `${lib}$1/index.ts` }],
  },
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/consumers/**', 'test/sdks/**'],
    testTimeout: 120_000,
    hookTimeout: 60_000,
    restoreMocks: true,
    unstubEnvs: true,
    unstubGlobals: true,
  },
});
