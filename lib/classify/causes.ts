/** The most errors that are looked at under one, which also ends a chain that a getter makes up. */
const MAX_CAUSES = 32;

/** Where clients keep the error that they wrap. */
const WRAPPED_IN = [
  'cause',
  'original', // Sequelize
  'driverError', // TypeORM
  'detail', // Stripe
  'originalError', // GraphQL
  'error', // RpcException and WsException, also once they have been sent
];

/** Where clients keep several errors that happened side by side. */
const LISTED_IN = [
  'errors', // AggregateError, Apollo Client 4
  'graphQLErrors', // Apollo Client 3, urql
  'previousErrors', // a transaction of ioredis
];

/** Reads a field of anything. A proxy or getter that throws has said nothing. */
export function read(source: unknown, field: string): unknown {
  try {
    return (source as Record<string, unknown> | undefined)?.[field];
  } catch {
    return undefined;
  }
}

export const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null;

/** The error, then what it wraps, outermost first. */
export function causesOf(error: unknown): Iterable<unknown> {
  const chain = new Set([error]);
  for (const link of chain) {
    const inner = WRAPPED_IN.map((field) => read(link, field)).find(isObject);
    if (inner && chain.size < MAX_CAUSES) chain.add(inner);
  }
  return chain;
}

/** The errors that this one gathers, if it is such an error. */
export function partsOf(error: unknown): readonly unknown[] {
  // The Vercel AI SDK also lists its earlier attempts, which are out of date.
  const last = read(error, 'lastError');
  if (last) return [last];
  const lists = LISTED_IN.map((field) => read(error, field));
  // The last is graphql-request's.
  return [error, ...lists, read(read(error, 'response'), 'errors')].find(Array.isArray) ?? [];
}
