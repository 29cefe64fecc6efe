import { read } from '../causes.js';
import type { Fields, Verdict } from '../verdict.js';

/** Elasticsearch and OpenSearch, where there is no status. */
export function elasticsearch({ name, message, options }: Fields): Verdict | undefined {
  if (name === 'RequestAbortedError') {
    // The client also aborts an answer that is too large.
    return String(message).startsWith('The content length') ? 'failure' : 'ignored';
  }
  const unsendable = name === 'SerializationError' || name === 'ConfigurationError';
  return unsendable && read(options, 'redaction') ? 'ignored' : undefined;
}
