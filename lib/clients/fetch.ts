import * as v from 'valibot';
import type { Circuit } from '../circuits/circuit.js';
import { callback, fields, parse } from '../options/values.js';
import { protectEntries, type ProtectOptions, protector } from './protect.js';

/** The options of `protectFetch`. */
export interface ProtectFetchOptions extends ProtectOptions {
  /**
   * Sends the requests.
   * @defaultValue the global `fetch`, as it is when `protectFetch` is called
   */
  fetch?: typeof fetch;
}

const schema = fields({ fetch: v.optional(callback<typeof fetch>()), ...protectEntries });

/** By shape, since undici and node-fetch have classes of their own. */
const isRequest = (value: unknown): value is Request =>
  typeof (value as Partial<Request> | undefined)?.clone === 'function';

/** A `fetch` that sends each request through `circuit`, with a key for each origin. */
export function protectFetch(circuit: Circuit, options: ProtectFetchOptions = {}): typeof fetch {
  parse(schema, options, 'protectFetch');
  // Taken now, so that the result can replace the global one without calling itself.
  const { fetch: send = fetch, ...rest } = options;
  const protect = protector('protectFetch', circuit, rest);

  return async function protectedFetch(input, init): Promise<Response> {
    // A Request can serve as the options, but cannot be spread like them.
    if (isRequest(init)) return protectedFetch(new Request(input, init), {});
    const request = isRequest(input) ? input : undefined;
    const url = isRequest(input) ? input.url : String(input);
    // The caller may change its URL or options while an attempt is still to come.
    const settings = { ...init };
    const outgoing = {
      url,
      method: settings.method ?? request?.method ?? 'GET',
      body: settings.body ?? request?.body,
      signal: settings.signal === undefined ? request?.signal : settings.signal,
      header: (name: string) => new Headers(settings.headers ?? request?.headers).get(name),
    };
    return protect(outgoing, (signal) => send(request ?? url, { ...settings, signal }));
  };
}
