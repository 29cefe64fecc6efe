import type { Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  message?: unknown;
  options?: { redaction?: unknown };
}

/** Elasticsearch and OpenSearch, where there is no status. */
export function elasticsearch({ name, message, options }: Fields): Verdict | undefined {
  if (name === 'RequestAbortedError') {
    // The client also aborts an answer that is too large.
    return String(message).startsWith('The content length') ? 'failure' : 'ignored';
  }
  const unsendable = name === 'SerializationError' || name === 'ConfigurationError';
  return unsendable && options?.redaction ? 'ignored' : undefined;
}
