import type { HttpException } from '@nestjs/common';
import type { Circuit } from '../circuits/circuit.js';
import { read } from '../classify/causes.js';
import { CircuitError } from '../errors.js';
import { invalid, parse } from '../options/values.js';
import { copyBody } from './copies.js';
import { type ProtectOptions, protector, protectSchema } from './protect.js';
import { controllerFollowing } from './signals.js';

/** What `protectAxios` uses of an axios instance, such as `HttpService.axiosRef`. */
export interface AxiosLike {
  create(): unknown;
  interceptors: { request: { use(...args: any[]): number; eject(id: number): void } };
}

interface Config {
  adapter?: unknown;
  method: string;
  data?: unknown;
  params?: unknown;
  paramsSerializer?: unknown;
  signal?: AbortSignal;
  cancelToken?: Record<'subscribe' | 'unsubscribe', (listener: (reason: unknown) => void) => void>;
  headers: { get(name: string): unknown };
  transformRequest?: unknown;
  transformResponse?: unknown;
}

interface Sender {
  defaults: object;
  getUri(config: Partial<Config> & { url?: string }): string;
  request(config: Partial<Config>): Promise<unknown>;
}

interface AxiosErrorClass {
  from(cause: unknown, code: null, config: Config): unknown;
}

/**
 * Sends each request of `axios` through `circuit`, with a key for each origin. That ends when
 * the app closes, or when the returned function is called.
 */
export function protectAxios(
  axios: AxiosLike,
  circuit: Circuit,
  options: ProtectOptions = {},
): () => void {
  if (typeof read(axios, 'create') !== 'function' || !axios.interceptors) {
    const given = (read(axios, 'constructor') as { name?: string } | undefined)?.name ?? axios;
    throw invalid('protectAxios', 'axios', given, 'an axios instance, such as http.axiosRef');
  }
  const checked = parse(protectSchema, options, 'protectAxios') as ProtectOptions;
  const { isActive, protect } = protector('protectAxios', circuit, checked);
  const sender = bareCopyOf(axios);

  /** Stands in for the adapter, so that the app's interceptors run once, around all attempts. */
  async function adapt(config: Config, adapter: unknown): Promise<unknown> {
    const own = { ...config, adapter };
    // Each attempt parses its answer, for the classifiers to see.
    config.transformResponse = [];
    const { url, paramsSerializer } = addressOf(sender, own);
    const cancellation = cancellationOf(own);
    let latest: Promise<unknown> | undefined;
    try {
      const outgoing = {
        url,
        method: own.method,
        body: copyBody(own.data),
        signal: cancellation.signal,
        header: (name: string) => own.headers.get(name),
        uploadError: (cause: unknown) => toAxiosError(sender, cause, own),
      };
      const response = await protect(outgoing, (signal, data) => {
        latest = sender.request({ ...own, paramsSerializer, data, signal, transformRequest: [] });
        return latest;
      });
      return withConfig(response, own);
    } catch (thrown) {
      // Each adapter has its own way to say that a request in flight was cancelled.
      const error = (cancellation.signal?.aborted && (await errorOf(latest))) || thrown;
      if (error instanceof CircuitError) hideAxiosFields(error);
      withConfig(read(error, 'response'), own);
      throw withConfig(error, own);
    } finally {
      cancellation.release?.();
    }
  }

  function intercept(config: Config): Config {
    const { adapter } = config;
    if (isActive()) config.adapter = (final: Config) => adapt(final, adapter);
    else undo();
    return config;
  }
  const id = axios.interceptors.request.use(intercept, null, { synchronous: true });
  const undo = (): void => axios.interceptors.request.eject(id);
  return undo;
}

/** With no interceptors and no defaults, it sends a finished request as it is. */
function bareCopyOf(axios: AxiosLike): Sender {
  const copy = axios.create() as Sender;
  for (const field of Object.keys(copy.defaults)) Reflect.deleteProperty(copy.defaults, field);
  return copy;
}

/** The URL, and a serializer that gives its query as it is now, whatever becomes of `params`. */
function addressOf(sender: Sender, config: Config): { url: string; paramsSerializer: unknown } {
  const { params, paramsSerializer: original } = config;
  try {
    const query = params ? sender.getUri({ url: '', params, paramsSerializer: original }) : '';
    const paramsSerializer = params ? { serialize: () => query.slice(1) } : original;
    return { url: sender.getUri({ ...config, paramsSerializer }), paramsSerializer };
  } catch {
    // The attempt will meet the same fault, and axios will report it in its own way.
    return { url: '', paramsSerializer: original };
  }
}

/** One signal for both of axios's ways to cancel, so that either ends a wait. */
function cancellationOf({ signal, cancelToken }: Config): {
  signal?: AbortSignal;
  release?(): void;
} {
  if (!cancelToken) return { signal };
  const controller = controllerFollowing(signal);
  const abort = (reason: unknown): void => controller.abort(reason);
  cancelToken.subscribe(abort);
  return { signal: controller.signal, release: () => cancelToken.unsubscribe(abort) };
}

/** An instance does not expose `AxiosError`, but a cancelled request rejects with a subclass of it. */
async function toAxiosError(sender: Sender, cause: unknown, config: Config): Promise<unknown> {
  const cancelled = await errorOf(sender.request({ signal: AbortSignal.abort() }));
  const base = Object.getPrototypeOf(Object.getPrototypeOf(cancelled)) as object;
  return (base.constructor as unknown as AxiosErrorClass).from(cause, null, config);
}

const errorOf = (request?: Promise<unknown>): Promise<unknown> | undefined =>
  request?.then(
    () => undefined,
    (error: unknown) => error,
  );

/** Apps send `error.config` again, so it must be the caller's request and not an attempt's. */
function withConfig(holder: unknown, config: Config): unknown {
  if (read(holder, 'config')) Reflect.set(holder as object, 'config', config);
  return holder;
}

/** axios writes these to any error's `response`, which in ours is the body that clients get. */
function hideAxiosFields(error: HttpException): void {
  for (const field of ['data', 'headers', 'duration']) {
    Object.defineProperty(error.getResponse(), field, { writable: true, enumerable: false });
  }
}
