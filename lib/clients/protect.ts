import * as v from 'valibot';
import type { Catalog } from '../circuits/catalog.js';
import { Circuit } from '../circuits/circuit.js';
import type { ExecuteOptions } from '../options/options.js';
import { amountOrFunction, computeCost } from '../policies/rate-limit/cost.js';
import { executeSchema } from '../settings/schema.js';
import { fields, invalid, parse, syncCallback } from '../options/values.js';
import { controllerFollowing, nativeSignal } from './signals.js';
import { isOneShot, Upload } from './upload.js';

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
  /**
   * What each attempt takes of a `weighted` window of `rateLimit`: a number, or a function of the
   * request. `body` is what the client is about to send, so JSON is a text.
   * @defaultValue 1
   */
  cost?: ExecuteOptions['cost'] | ((request: { url: string; method: string; body: any }) => number);
}

/** What must be known of a request, whichever client makes it. */
interface Outgoing {
  url: string;
  method: string;
  body: unknown;
  signal: AbortSignal | null | undefined;
  header(name: string): unknown;
  /** The error with which the bare client rejects when the body's stream fails. */
  uploadError(cause: unknown): unknown;
}

interface Protector {
  /**
   * Whether requests are still to go through the circuit. A client may outlive its app, as a global
   * one does in tests, and a closed app's circuit must not refuse the next app's requests.
   */
  isActive(this: void): boolean;
  /** How long an attempt may take, by the client's options or else by the circuit's. */
  timeout(this: void): number | false | undefined;
  /** Sends a request by `send`, which may run several times or not at all. */
  protect<Answer>(
    this: void,
    request: Outgoing,
    send: (signal: AbortSignal, body: unknown, circuit: Circuit) => Promise<Answer>,
  ): Promise<Answer>;
}

const IDEMPOTENT = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'QUERY', 'PUT', 'DELETE']);

const callOption = v.optional(v.unknown());

export const protectEntries = {
  key: v.optional(syncCallback<ProtectOptions['key']>()),
  timeout: callOption,
  retry: callOption,
  hedge: callOption,
  maxWait: callOption,
  cost: v.optional(amountOrFunction),
};
export const protectSchema = fields(protectEntries);

/** Checks the options at once, and gives the means to send requests through the circuit. */
export function protector(place: string, circuit: Circuit, options: ProtectOptions): Protector {
  if (!((circuit as unknown) instanceof Circuit)) {
    throw invalid(place, 'circuit', circuit, "a circuit, such as registry.getOrCreate('http')");
  }
  const { key = ({ origin }: URL): string => origin, cost, ...repeatable } = options;
  const { timeout } = parse(executeSchema, repeatable, place);
  const named = Circuit.namedOf(circuit);
  const catalog = named.app as Catalog;
  catalog.warnOfSeconds(`${named.place} in ${place}`, repeatable);
  const once = { ...repeatable, retry: false, hedge: false as const };

  function circuitFor({ url }: Outgoing): Circuit {
    // A client may accept what is no absolute URL, as axios does with a Unix socket.
    const chosen = URL.canParse(url) ? key(new URL(url)) : undefined;
    return chosen === undefined || chosen === null ? circuit : circuit.forKey(chosen);
  }

  function costOf({ url, method, body }: Outgoing): ExecuteOptions['cost'] {
    if (typeof cost !== 'function') return cost;
    return computeCost(place, () => cost({ url, method: method.toUpperCase(), body }));
  }

  const protect: Protector['protect'] = async (request, send) => {
    const { body } = request;
    if (!isOneShot(body)) {
      const target = circuitFor(request);
      return target.execute(({ signal }) => send(signal, body, target), {
        ...(isIdempotent(request) ? repeatable : once),
        cost: costOf(request),
        signal: nativeSignal(request.signal),
      });
    }

    // A request whose body has failed leaves the queue, as if its caller had left.
    const cancel = controllerFollowing(request.signal);
    const upload = new Upload(body, (cause) => cancel.abort(new EarlyUploadError('', { cause })));
    try {
      const target = circuitFor(request);
      return await target.execute(
        ({ signal }) => upload.send(() => send(signal, upload.body, target)),
        { ...once, cost: costOf(request), signal: cancel.signal },
      );
    } catch (error) {
      throw error instanceof EarlyUploadError ? await request.uploadError(error.cause) : error;
    } finally {
      upload.release();
    }
  };

  return {
    isActive: () => catalog.enabled && !named.runtime.closed.aborted,
    timeout: () => timeout ?? named.settings.timeout,
    protect,
  };
}

class EarlyUploadError extends Error {}

const isIdempotent = (request: Outgoing): boolean =>
  IDEMPOTENT.has(request.method.toUpperCase()) || Boolean(request.header('idempotency-key'));
