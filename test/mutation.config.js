// The tests that `npm run mutate` runs against each mutant.
export const folders = ['test/adaptive', 'test/breaker', 'test/calls', 'test/registry'];
export const files = ['test/nest/decorator.test.ts'];

/** Those that need a server, and one that passes only once in a process. */
export const leftOut = /real PostgreSQL|real gRPC|sockets\.test|an instance that no app owns/;
