// `fetch` answers as soon as the headers arrive, which ends the attempt and its timeout. A body that
// then stalls would hang `json()` for minutes, so the methods that read it whole watch its progress.
import { afterWaitingAnswers } from '../pipeline/timers.js';

interface Limit {
  readonly timeoutMs: number;
  error(): Error;
}

const READS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'] as const;

type Read = (typeof READS)[number];
type Methods = Record<Read | 'clone', (this: Response) => unknown>;

const decoder = new TextDecoder();

const original = (response: Response): Methods => Object.getPrototypeOf(response) as Methods;

/** Has each whole read of the body reject if nothing arrives for so long. `body` is left as it is. */
export function limitStalls(response: Response, limit: Limit): Response {
  // A custom `fetch` may answer with a Node stream, or with methods of its own.
  if (typeof response.body?.getReader !== 'function' || Object.hasOwn(response, 'json')) {
    return response;
  }
  const replace = (name: keyof Methods, value: () => unknown): void => {
    Object.defineProperty(response, name, { value, writable: true, configurable: true });
  };
  for (const name of READS) if (name in response) replace(name, () => read(response, name, limit));
  replace('clone', () => limitStalls(original(response).clone.call(response) as Response, limit));
  return response;
}

async function read(response: Response, name: Read, limit: Limit): Promise<unknown> {
  const body = response.body!;
  // The client has its own words for a body that is read twice.
  if (response.bodyUsed || body.locked) return original(response)[name].call(response);
  const bytes = await readAll(body.getReader(), limit);
  if (name === 'text') return decoder.decode(bytes);
  if (name === 'json') return JSON.parse(decoder.decode(bytes));
  const Kind = response.constructor as typeof Response;
  const whole = new Kind(bytes, { headers: response.headers });
  return original(whole)[name].call(whole);
}

async function readAll(
  reader: ReadableStreamDefaultReader<Uint8Array>,
  limit: Limit,
): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let stall: Error | undefined;
  const timer = setTimeout(() => {
    const seen = chunks.length;
    afterWaitingAnswers(performance.now(), () => {
      if (chunks.length > seen) return;
      stall = limit.error();
      // This frees the connection, and ends the read below.
      reader.cancel(stall).catch(() => {});
    });
  }, limit.timeoutMs);
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      chunks.push(next.value);
      timer.refresh();
    }
  } finally {
    clearTimeout(timer);
  }
  if (stall) throw stall;
  return chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks);
}
