import type { Fields, Judge, Verdict } from '../verdict.js';

/** Too many recipients, or an attachment that cannot be read. */
const UNSENDABLE = new Set<unknown>([
  'EFETCH',
  'EFILEACCESS',
  'EMAXRECIPIENTS',
  'EOTP',
  'ESTREAM',
  'EURLACCESS',
]);

/** Gmail's daily limit, and the sending rate of Amazon SES. */
const THROTTLING = /^(5\d\d[ -]5\.4\.5 |454[ -]Throttling)/;
/** A permanent refusal, or a passing one whose enhanced code is about the address or the mailbox. */
const REFUSAL = /^(5|4\d\d[ -]4\.[12]\.)/;

/** An SMTP server that refuses a recipient or a message is working. */
export function nodemailer({ code, cause, response }: Fields, judge: Judge): Verdict | undefined {
  if (UNSENDABLE.has(code)) return 'ignored';
  // mssql has this code too, for a transaction that has already failed.
  if (code === 'EABORT') return judge(cause) ?? 'aftermath';
  if (code !== 'EENVELOPE' && code !== 'EMESSAGE') return undefined;
  if (typeof response !== 'string') return 'ignored';
  if (THROTTLING.test(response)) return 'throttled';
  return REFUSAL.test(response) ? 'success' : 'failure';
}
