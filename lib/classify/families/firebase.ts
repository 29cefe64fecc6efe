import type { Fields, Verdict } from '../verdict.js';

/** Captures what follows the service in a code such as `auth/user-not-found`. */
const CODE =
  /^(?:app|app-check|auth|data-connect|database|eventarc|functions|installations|instance-id|machine-learning|messaging|phone-number-verification|project-management|remote-config|security-rules|storage)\/([a-z-]+)$/;

const THROTTLING = /(quota|rate)-exceeded$|^(resource-exhausted|too-many-requests)$/;
const OUTAGES =
  /^(network-|internal|unknown|api-error|deadline-exceeded|data-loss|retry-limit)|unavailable$|-response(-data)?$/;
/** What is found without asking Google, such as a token that is malformed or has expired. */
const FOUND_LOCALLY = /^(argument-error|invalid-argument)$|-expired$/;
/** When Google's public keys cannot be fetched, the code says that the token is invalid. */
const NO_PUBLIC_KEYS = /^Error (fetching|while making request)/;

/** firebase-admin. Nearly all of its codes are about the request, so the others are listed. */
export function firebase({ code, message }: Fields): Verdict | undefined {
  const reason = typeof code === 'string' ? CODE.exec(code)?.[1] : undefined;
  if (!reason) return undefined;
  if (THROTTLING.test(reason)) return 'throttled';
  if (OUTAGES.test(reason) || NO_PUBLIC_KEYS.test(String(message))) return 'failure';
  // It has this code for any failure to get an access token.
  if (code === 'app/invalid-credential') return 'failure';
  return FOUND_LOCALLY.test(reason) ? 'ignored' : 'success';
}
