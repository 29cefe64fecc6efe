/** The most errors that are looked at under one, which also ends a chain that a getter makes up. */
const MAX_CAUSES = 32;

/** Where clients keep the error that they wrap: the standard, Sequelize, TypeORM and Stripe. */
const WRAPPED_IN = ['cause', 'original', 'driverError', 'detail'];

/** Reads a field of anything. A proxy or getter that throws has said nothing. */
export function read(source: unknown, field: string): unknown {
  try {
    return (source as Record<string, unknown> | undefined)?.[field];
  } catch {
    return undefined;
  }
}

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** The error, then what it wraps, outermost first. */
export function causesOf(error: unknown): Iterable<unknown> {
  const chain = new Set([error]);
  for (const link of chain) {
    const inner = WRAPPED_IN.map((field) => read(link, field)).find(isObject);
    if (inner && chain.size < MAX_CAUSES) chain.add(inner);
  }
  return chain;
}
