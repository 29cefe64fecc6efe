import type { Verdict } from '../verdict.js';

const CODES = new Set<unknown>([
  'EAI_AGAIN',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTDOWN',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'ENOTFOUND',
  'EPIPE',
  'EPROTO',
  'UND_ERR_SOCKET',
]);

/** A host that cannot be reached, or a connection that broke. */
export const network = ({ code }: { code?: unknown }): Verdict | undefined =>
  CODES.has(code) ? 'failure' : undefined;
