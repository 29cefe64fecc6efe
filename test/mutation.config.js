// The tests that run against each mutant: the quick ones, with modules loaded once.
import config from '../vitest.config.js';

const include = ['test/{breaker,calls,registry}/*.test.ts', 'test/nest/decorator.test.ts'];

export default { ...config, test: { ...config.test, include, isolate: false, testTimeout: 5000 } };
