// Fallbacks that are sound, which must compile against the packed types, and others, which must not.
import { applyDecorators } from '@nestjs/common';
import {
  CircuitBreaker,
  type CircuitBreakerDecorator,
  type CircuitBreakerOptions,
  type CircuitOpenError,
} from 'nestjs-circuit-breaker';
import { EMPTY, type Observable, of, throwError } from 'rxjs';

enum Source {
  Live,
  Cache,
}
interface Quote {
  kind: 'live' | 'flat';
  source: Source;
  exact: true | undefined;
  range: [number, number];
  at: Date;
  parts: Quote[];
}
declare const quote: Quote;
declare const shared: CircuitBreakerOptions;
declare const someName: string;
declare const sometimes: boolean;
const second = <T>(_error: unknown, value: T): T => value;
const Kept: CircuitBreakerDecorator<'exact'> = CircuitBreaker<'exact'>('a', { fallback: 'exact' });
const Composed = () => applyDecorators(CircuitBreaker('a', { fallback: 'exact' }));
export const Wrapped = <T>(value: T) => CircuitBreaker('a', { fallback: () => value });
export const Annotated = (): CircuitBreakerDecorator<string> =>
  CircuitBreaker('a', { fallback: (_error, _id: string) => quote });
export const Own = () => CircuitBreaker('a', { timeout: '1s' });
export const plain: MethodDecorator = CircuitBreaker('a', { fallback: () => null });

export class Sound {
  @CircuitBreaker('a', { fallback: 'exact' })
  @CircuitBreaker('a', { fallback: 'later' })
  @CircuitBreaker('a', { fallback: 'fewer' })
  @CircuitBreaker('a', { fallback: 'more' })
  @CircuitBreaker('a', { fallback: 'rest' })
  @CircuitBreaker('a', { fallback: 'wider' })
  @CircuitBreaker('a', { fallback: 'undeclared' })
  @CircuitBreaker('a', { fallback: 'throws' })
  @CircuitBreaker('a', { fallback: 'rejects' })
  @CircuitBreaker('a', { fallback: 'field' })
  @CircuitBreaker('a', { fallback: someName })
  @CircuitBreaker('a', { fallback: sometimes ? 'exact' : 'later' })
  @CircuitBreaker('a', { fallback: sometimes ? 'exact' : () => quote })
  @CircuitBreaker('a', { fallback: sometimes ? () => quote : undefined })
  @CircuitBreaker('a', { fallback: () => ({ ...quote, kind: 'flat' }) })
  @CircuitBreaker('a', { fallback: (error, id, size, extra) => error.x ?? id.x ?? size.x ?? extra })
  @CircuitBreaker('a', { fallback: async (_: Error, id: string) => ({ ...quote, id }) })
  @CircuitBreaker('a', { fallback: (error) => Promise.reject(error) })
  @CircuitBreaker({
    fallback(this: Sound, error, id) {
      return this.exact(error, id);
    },
  })
  @CircuitBreaker({
    fallback() {
      return this.anything;
    },
  })
  @CircuitBreaker(shared)
  @CircuitBreaker('a', { ...shared, timeout: 5 })
  @Kept
  @Own()
  @Composed()
  @Wrapped(quote)
  async quote(_id: string, _size = 1): Promise<Quote> {
    return quote;
  }

  exact(_error: CircuitOpenError, _id: string, _size?: number): Quote {
    return quote;
  }
  async later(_error: unknown, _id: string, _size: number): Promise<Quote> {
    return quote;
  }
  fewer() {
    return quote;
  }
  more(_error: unknown, _id: string, _size = 1, _own = 'x') {
    return quote;
  }
  rest(..._args: unknown[]) {
    return quote;
  }
  wider(_error: { code: string }, _id: string | number) {
    return quote;
  }
  undeclared() {
    return {
      kind: 'flat',
      source: Source.Cache,
      exact: true,
      range: [1, 2],
      at: new Date(),
      parts: [],
    };
  }
  throws(error: unknown) {
    throw error;
  }
  async rejects(error: unknown) {
    throw error;
  }
  field = () => quote;

  @CircuitBreaker('a', { fallback: 'fewer' })
  @CircuitBreaker('a', { fallback: () => 'queued' })
  async unread() {}

  @CircuitBreaker('a', { fallback: second })
  async echo(value: number) {
    return value;
  }

  @CircuitBreaker('a', { fallback: () => null })
  @CircuitBreaker('a', { fallback: 'rest' })
  async variadic(..._ids: string[]): Promise<Quote | null> {
    return null;
  }

  @CircuitBreaker('a', { fallback: 'fewer' })
  untyped(): any {}

  @CircuitBreaker('a', { fallback: 'itself' })
  async chained(): Promise<this> {
    return this;
  }
  itself() {
    return this;
  }

  @CircuitBreaker('a', { fallback: 'genericSpare' })
  async generic<T extends object>(value: T): Promise<T> {
    return value;
  }
  genericSpare<T extends object>(_error: unknown, value: T): T {
    return value;
  }

  overloaded(id: string): Promise<Quote>;
  overloaded(ids: string[]): Promise<Quote[]>;
  @CircuitBreaker('a', { fallback: 'oneOrMany' })
  async overloaded(ids: string | string[]): Promise<Quote | Quote[]> {
    return this.oneOrMany(undefined, ids);
  }
  oneOrMany(_error: unknown, ids: string | string[]) {
    return Array.isArray(ids) ? [quote] : quote;
  }

  @CircuitBreaker('a', { fallback: () => 1 })
  @CircuitBreaker('a', { fallback: async () => 1 })
  @CircuitBreaker('a', { fallback: () => of(1) })
  @CircuitBreaker('a', { fallback: () => EMPTY })
  @CircuitBreaker('a', { fallback: (error) => throwError(() => error) })
  observed(): Observable<number> {
    return of(1);
  }

  @CircuitBreaker('a', { fallback: 'otherModel' })
  @CircuitBreaker('a', { fallback: 'canned' })
  @CircuitBreaker('a', { fallback: () => ['sorry'] })
  @CircuitBreaker('a', { fallback: async () => 'sorry' })
  async *chat(prompt: string) {
    yield prompt;
  }
  @CircuitBreaker('a', { fallback: 'chat' })
  iterable(): AsyncIterable<string> {
    return this.chat('');
  }
  @CircuitBreaker('a', {
    detached: true,
    signal: (_prompt: string, signal?: AbortSignal) => signal,
    idleTimeout: '20s',
    maxWait: '1s',
    hedge: { delay: 'auto' },
    returns: 'iterable',
    fallback: 'otherModel',
  })
  untold(prompt: string, _signal?: AbortSignal) {
    return this.chat(prompt);
  }
  async *otherModel(_error: unknown, prompt: string) {
    yield prompt;
  }
  *canned() {
    yield 'sorry';
  }
}

export abstract class Store<Row extends { id: string }, Args extends unknown[]> {
  rows: Row[] = [];

  @CircuitBreaker('db', { fallback: 'cached' })
  @CircuitBreaker('db', { fallback: (): any => null })
  async one(_id: Row['id']): Promise<Row> {
    return this.rows[0];
  }
  abstract cached(error: unknown, id: Row['id']): Row | Promise<Row>;

  @CircuitBreaker('db', { fallback: 'stale' })
  @CircuitBreaker('db', { fallback: () => ({ state: 'stale', rows: [] }) })
  async page(): Promise<{ state: 'fresh' | 'stale'; rows: Row[] }> {
    return { state: 'fresh', rows: this.rows };
  }
  stale() {
    return { state: 'stale', rows: this.rows };
  }

  @CircuitBreaker('db')
  @CircuitBreaker('db', { fallback: 'none' })
  @CircuitBreaker('db', { fallback: 'rethrow' })
  @CircuitBreaker('db', { fallback: () => undefined })
  async query(..._args: Args): Promise<Partial<Row> | undefined> {
    return undefined;
  }
  rethrow(error: unknown) {
    throw error;
  }
  none(_error: unknown, ..._args: Args) {
    return undefined;
  }
}

export class Loose<Value> {
  value?: Value;

  @CircuitBreaker('a', { fallback: () => undefined })
  @CircuitBreaker('a', { fallback: (error) => Promise.reject(error) })
  @CircuitBreaker('a', { fallback: (_error, value) => value })
  @CircuitBreaker('a', { fallback: 'last' })
  @CircuitBreaker(shared)
  async swap(value: Value): Promise<Value | undefined> {
    return value;
  }
  last() {
    return this.value;
  }
}

export abstract class Client<Reply extends Promise<unknown>> {
  abstract reply: Reply;

  @CircuitBreaker('a')
  @CircuitBreaker('a', { fallback: 'again' })
  send(): Reply {
    return this.reply;
  }
  again(): Reply {
    return this.reply;
  }
}

export class Unsound {
  // @ts-expect-error -- another result
  @CircuitBreaker('a', { fallback: 'text' })
  // @ts-expect-error -- the same, from a function
  @CircuitBreaker('a', { fallback: async () => 'none' })
  // @ts-expect-error -- a result that lacks fields
  @CircuitBreaker({ fallback: () => ({ kind: 'flat' }) })
  // @ts-expect-error -- null, which the callers do not expect
  @CircuitBreaker('a', { fallback: () => null })
  // @ts-expect-error -- an Observable, where a promise is due
  @CircuitBreaker('a', { fallback: () => of(quote) })
  // @ts-expect-error -- another parameter
  @CircuitBreaker('a', { fallback: 'byNumber' })
  // @ts-expect-error -- the same, in a function
  @CircuitBreaker('a', { fallback: (_error: unknown, _id: number) => quote })
  // @ts-expect-error -- a parameter that is never passed
  @CircuitBreaker('a', { fallback: 'needsMore' })
  async quote(_id: string): Promise<Quote> {
    return quote;
  }

  // @ts-expect-error -- other values
  @CircuitBreaker('a', { fallback: () => of('none') })
  observed(): Observable<number> {
    return of(1);
  }

  // @ts-expect-error -- other items
  @CircuitBreaker('a', { fallback: () => [1] })
  async *chat() {
    yield 'hello';
  }

  text() {
    return 'none';
  }
  byNumber(_error: unknown, _id: number) {
    return quote;
  }
  needsMore(_error: unknown, _id: string, _region: string) {
    return quote;
  }
}
