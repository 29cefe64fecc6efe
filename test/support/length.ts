/**
 * How much of a seeded property or a simulation to play. `npm test` plays the short form, and
 * `npm run test:long` plays every file that imports this one in full, as does a bare `vitest`.
 */
export const lengthOf = <T>({ short, full }: { short: T; full: T }): T =>
  process.env.TEST_LENGTH === 'short' ? short : full;
