import type { HttpException } from '@nestjs/common';
import type { Circuit } from '../circuits/circuit.js';
import { read } from '../classify/causes.js';
import { CircuitError } from '../errors.js';
import { invalid, parse } from '../options/values.js';
import { type ProtectOptions, protector, protectSchema } from './protect.js';

/** What `protectAxios` uses of an axios instance, such as `HttpService.axiosRef`. */
export interface AxiosLike {
  create(): unknown;
  interceptors: { request: { use(...args: any[]): number; eject(id: number): void } };
}

interface Config {
  adapter?: unknown;
  method: string;
  data?: unknown;
  signal?: AbortSignal;
  headers: { get(name: string): unknown };
  transformRequest?: unknown;
  transformResponse?: unknown;
}

interface Sender {
  defaults: object;
  getUri(config: Config): string;
  request(config: Config): Promise<unknown>;
}

/**
 * Sends each request of `axios` through `circuit`, with a key for each origin. Returns a function
 * that undoes it.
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
  parse(protectSchema, options, 'protectAxios');
  const protect = protector('protectAxios', circuit, options);
  const sender = bareCopyOf(axios);

  /** Stands in for the adapter, so that the app's interceptors run once, around all attempts. */
  async function adapt(config: Config, adapter: unknown): Promise<unknown> {
    const own = { ...config, adapter };
    // Each attempt parses its answer, for the classifiers to see.
    config.transformResponse = [];
    const { method, data: body, signal, headers } = own;
    const header = (name: string): unknown => headers.get(name);
    try {
      const response = await protect(
        { url: sender.getUri(own), method, body, signal, header },
        (signal) => sender.request({ ...own, signal, transformRequest: [] }),
      );
      return withConfig(response, own);
    } catch (error) {
      if (error instanceof CircuitError) shield(error);
      withConfig(read(error, 'response'), own);
      throw withConfig(error, own);
    }
  }

  function intercept(config: Config): Config {
    const { adapter } = config;
    config.adapter = (final: Config) => adapt(final, adapter);
    return config;
  }
  const id = axios.interceptors.request.use(intercept, null, { synchronous: true });
  return () => axios.interceptors.request.eject(id);
}

/** With no interceptors and no defaults, it sends a finished request as it is. */
function bareCopyOf(axios: AxiosLike): Sender {
  const copy = axios.create() as Sender;
  for (const field of Object.keys(copy.defaults)) Reflect.deleteProperty(copy.defaults, field);
  return copy;
}

/** Apps send `error.config` again, so it must be the caller's request and not an attempt's. */
function withConfig(holder: unknown, config: Config): unknown {
  if (read(holder, 'config')) Reflect.set(holder as object, 'config', config);
  return holder;
}

/** axios writes these to any error's `response`, which in ours is the body that clients get. */
function shield(error: HttpException): void {
  for (const field of ['data', 'headers', 'duration']) {
    Object.defineProperty(error.getResponse(), field, { writable: true, enumerable: false });
  }
}
