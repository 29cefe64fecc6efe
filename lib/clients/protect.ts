import * as v from 'valibot';
import { Circuit } from '../circuits/circuit.js';
import { read } from '../classify/causes.js';
import type { ExecuteOptions } from '../options/options.js';
import { executeSchema } from '../options/schema.js';
import { fields, invalid, parse, syncCallback } from '../options/values.js';

/** The options of `protectAxios`, which `protectFetch` has too. */
export interface ProtectOptions extends Pick<
  ExecuteOptions,
  'timeout' | 'retry' | 'hedge' | 'maxWait'
> {
  /**
   * Picks a request's circuit. Keys show in logs and events, so keep secrets out of them.
   * With `undefined` or `null` the request uses the named circuit itself.
   * @defaultValue the URL's origin, such as `https://api.example.com`
   */
  key?: (url: URL) => string | number | null | undefined;
}

/** What must be known of a request, whichever client makes it. */
interface Outgoing {
  url: string;
  method: string;
  body: unknown;
  signal: AbortSignal | null | undefined;
  header(name: string): unknown;
}

type Protect = <Answer>(
  request: Outgoing,
  send: (signal: AbortSignal) => Promise<Answer>,
) => Promise<Answer>;

const IDEMPOTENT = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'QUERY', 'PUT', 'DELETE']);

const callOption = v.optional(v.unknown());

export const protectEntries = {
  key: v.optional(syncCallback<ProtectOptions['key']>()),
  timeout: callOption,
  retry: callOption,
  hedge: callOption,
  maxWait: callOption,
};
export const protectSchema = fields(protectEntries);

/** Checks the options at once, and gives a function that sends requests through the circuit. */
export function protector(place: string, circuit: Circuit, options: ProtectOptions): Protect {
  if (!((circuit as unknown) instanceof Circuit)) {
    throw invalid(place, 'circuit', circuit, "a circuit, such as registry.getOrCreate('http')");
  }
  const { key = ({ origin }: URL): string => origin, ...repeatable } = options;
  parse(executeSchema, repeatable, place);
  const once = { ...repeatable, retry: false, hedge: false as const };

  return (request, send) => {
    // A client may accept what is no absolute URL, as axios does with a Unix socket.
    const chosen = URL.canParse(request.url) ? key(new URL(request.url)) : undefined;
    const target = chosen === undefined || chosen === null ? circuit : circuit.forKey(chosen);
    return target.execute(({ signal }) => send(signal), {
      ...(canRepeat(request) ? repeatable : once),
      signal: request.signal ?? undefined,
    });
  };
}

const canRepeat = (request: Outgoing): boolean =>
  !isSpentBySending(request.body) &&
  (IDEMPOTENT.has(request.method.toUpperCase()) || Boolean(request.header('idempotency-key')));

/** A web stream, a Node stream of any age, or a generator. */
const isSpentBySending = (body: unknown): boolean =>
  Symbol.asyncIterator in Object(body) || Boolean(read(body, 'pipe') ?? read(body, 'next'));
