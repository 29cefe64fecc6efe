import { FailedResultError } from '../errors.js';
import { isResponse } from '../classify/response.js';

const MAX_LENGTH = 200;

/** A copy, since a mere slice would keep the whole of a huge message in memory. */
export const shorten = (text: unknown): string =>
  Buffer.from(String(text).slice(0, MAX_LENGTH)).toString();

export function summarize(failure: unknown): { name: string; message: string } {
  try {
    const { name = typeof failure, message = failure, cause } = Object(failure) as Partial<Error>;
    // All that fetch says by itself is "fetch failed".
    const { code } = Object(cause) as { code?: unknown };
    const text = typeof code === 'string' ? `${shorten(message)} (${code})` : message;
    const result = failure instanceof FailedResultError ? failure.result : undefined;
    return {
      name: shorten(name),
      message: isResponse(result) ? `HTTP ${result.status}` : shorten(text),
    };
  } catch {
    return { name: typeof failure, message: 'a value that cannot be read' };
  }
}
