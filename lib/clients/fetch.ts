import * as v from 'valibot';
import type { Circuit } from '../circuits/circuit.js';
import { read } from '../classify/causes.js';
import { CallTimeoutError } from '../errors.js';
import { callback, fields, parse } from '../options/values.js';
import { copyBody, copyHeaders, copyOptions } from './copies.js';
import { protectEntries, type ProtectOptions, protector } from './protect.js';
import { limitStalls } from './stalls.js';
import { isOneShot } from './upload.js';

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
  const checked = parse(schema, options, 'protectFetch') as ProtectFetchOptions;
  // Taken now, so that the result can replace the global one without calling itself.
  const { fetch: send = fetch, ...rest } = checked;
  const { isActive, timeout, protect } = protector('protectFetch', circuit, rest);

  return async function protectedFetch(input, init): Promise<Response> {
    if (!isActive()) return send(input, init);
    const request = isRequest(input) ? input : undefined;
    const url = isRequest(input) ? input.url : String(input);
    const settings = settingsOf(request, init ?? {});
    const outgoing = {
      url,
      // oxlint-disable-next-line typescript/no-unnecessary-type-conversion -- `fetch` takes any value
      method: String(settings.method ?? request?.method ?? 'GET'),
      body: settings.body ?? request?.body,
      signal: settings.signal === undefined ? request?.signal : settings.signal,
      header: (name: string) => new Headers(settings.headers).get(name),
      uploadError: (cause: unknown) => new TypeError('fetch failed', { cause }),
    };
    let target = circuit;
    const response = await protect(outgoing, (signal, body, chosen) => {
      target = chosen;
      const attempt = { ...settings, signal };
      // A Request brings its own body, whose length would be lost if it were passed as a stream.
      if (settings.body) attempt.body = body as RequestInit['body'];
      return send(request ?? url, attempt);
    });
    const timeoutMs = timeout();
    if (!timeoutMs) return response;
    const error = (): Error => new CallTimeoutError(target.name, { key: target.key, timeoutMs });
    return limitStalls(response, { timeoutMs, error });
  };
}

/** The options as they are now, with all of the `Request` that could change or get lost. */
function settingsOf(request: Request | undefined, init: RequestInit): RequestInit {
  const settings = copyOptions(init);
  if (request && Object.values(settings).every((value) => value === undefined)) {
    // Any option, even our signal, makes `fetch` drop these two.
    settings.referrer = request.referrer;
    settings.referrerPolicy = request.referrerPolicy;
  }
  const { headers = request?.headers, body } = settings;
  if (headers) settings.headers = copyHeaders(headers);
  if (body) settings.body = textOf(body) ?? copyBody(body);
  return settings;
}

/** `fetch` sends an object of no known kind, such as a `URL` or a list, as its text. */
function textOf(body: unknown): string | undefined {
  if (isOneShot(body) || ArrayBuffer.isView(body) || read(body, 'append')) return undefined;
  const text = String(body);
  return text.startsWith('[object ') ? undefined : text;
}
