import { type DynamicModule, Injectable } from '@nestjs/common';
import * as current from 'nestjs-circuit-breaker';
import { boot } from '../app.js';
import { loadRelease } from './release.js';

/** One call, with a number that counts up. */
export type Call = (n: number) => Promise<unknown>;
export type Case = () => Promise<Call>;

export const work = async (n: number): Promise<number> => n;
export const fallback = (): number => 0;
export const HOUR = 3_600_000;
/** Naming a rule gives the classic machine. This one also keeps a tripped circuit open. */
export const CLASSIC = { openDuration: HOUR };

interface Setup {
  open?: boolean;
  released?: boolean;
  imports?: DynamicModule[];
  module?: current.CircuitBreakerModuleOptions;
}

export async function ours(
  options: current.CircuitBreakerOptions,
  setup: Setup = {},
): Promise<Call> {
  const library = setup.released ? await loadRelease('index.js') : current;
  @Injectable()
  class Service {
    @library.CircuitBreaker('bench', options)
    async call(n: number): Promise<number> {
      return n;
    }
  }
  const app = await boot(
    setup.module ?? {},
    [Service],
    setup.imports,
    library.CircuitBreakerModule,
  );
  if (setup.open) app.get(library.CircuitBreakerRegistry).get('bench').trip();
  const service = app.get(Service);
  return (n) => service.call(n);
}

export async function circuitWith(bench: current.CircuitOptions): Promise<current.Circuit> {
  return (await boot({ circuits: { bench } })).get(current.CircuitBreakerRegistry).get('bench');
}

/** `options` is called for each call, as in a client's wrapper. */
export const execute =
  (
    bench: current.CircuitOptions,
    options: () => current.ExecuteOptions<number> | undefined,
  ): Case =>
  async () => {
    const circuit = await circuitWith(bench);
    return (n) => circuit.execute(() => work(n), options());
  };

async function* count(): AsyncGenerator<number> {
  for (let n = 0; ; n++) yield n;
}

async function* passOn(source: AsyncIterable<number>): AsyncGenerator<number> {
  for await (const item of source) yield item;
}

/** Each call reads one item of an endless stream. */
export const items =
  (through: 'a circuit' | 'a generator', usesContext = false): Case =>
  async () => {
    const circuit = await circuitWith({ timeout: 1000, idleTimeout: 1000 });
    if (usesContext) await circuit.execute(() => work(0));
    const stream = through === 'a circuit' ? circuit.stream(count) : passOn(count());
    return () => stream.next();
  };
