import { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { types } from 'node:util';
import { isObject, read } from '../classify/causes.js';

/** Deep enough for `command.input.Body`, and bounded for an argument that leads to the whole app. */
const MAX_DEPTH = 3;
const MAX_OBJECTS = 1000;

export const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> =>
  isObject(value) && Symbol.asyncIterator in value;

/** A generator or its like, and not a cursor or stream whose other methods its caller may need. */
export const isAsyncIterator = (value: unknown): boolean =>
  typeof read(value, 'return') === 'function' && isAsyncIterable(value);

/** What can be read only once among the arguments and their fields. */
export function streamsIn(args: readonly unknown[]): object[] {
  const streams: object[] = [];
  const depths = new Map<object, number>([[args, -1]]);
  for (const [holder, depth] of depths) {
    for (const value of fieldsOf(holder, holder === args)) {
      if (!isObject(value) || ArrayBuffer.isView(value) || isPlumbing(value, holder)) continue;
      if (isStream(value)) streams.push(value);
      else if (depth + 1 < MAX_DEPTH && depths.size < MAX_OBJECTS && !depths.has(value)) {
        depths.set(value, depth + 1);
      }
    }
  }
  return streams;
}

/** A stream that cannot say is taken to have been read. */
export function wasRead(stream: object): boolean {
  if (stream instanceof Readable) return stream.readableDidRead || stream.destroyed;
  const body = stream instanceof Request || stream instanceof Response ? stream.body : stream;
  return !(body instanceof ReadableStream) || body.locked || Readable.isDisturbed(body as never);
}

/** Without getters, which may do anything, and without lists of numbers or texts. */
function fieldsOf(holder: object, isArguments: boolean): unknown[] {
  if (types.isProxy(holder)) return [];
  if (Array.isArray(holder)) {
    return isArguments || isObject(holder[0]) ? holder.slice(0, MAX_OBJECTS) : [];
  }
  const names = Object.keys(holder).slice(0, MAX_OBJECTS);
  return names.map((name) => Object.getOwnPropertyDescriptor(holder, name)!.value as unknown);
}

const isStream = (value: object): boolean =>
  !types.isProxy(value) &&
  (value instanceof Readable ||
    value instanceof ReadableStream ||
    ((value instanceof Request || value instanceof Response) && value.body !== null) ||
    types.isGeneratorObject(value) ||
    isAsyncIterator(value) ||
    // The form-data package.
    typeof read(value, 'getBoundary') === 'function');

/** A connection, a logger or a request whose body has been parsed is not what is being sent. */
const isPlumbing = (value: object, holder: object): boolean =>
  !types.isProxy(value) &&
  (value instanceof Socket ||
    (value instanceof Readable && read(value, 'writableObjectMode') === true) ||
    (value instanceof IncomingMessage &&
      (read(value, 'body') ?? read(holder, 'body')) !== undefined &&
      read(holder, 'body') !== value));

/** The streams in a call's result, such as a response's body, that have not been read to the end. */
export function openStreamsIn(value: unknown): object[] {
  const streams = streamsIn([value, read(value, 'body')]);
  if (isAsyncIterable(value) || value instanceof AbortSignal) streams.push(value);
  return streams.filter(isOpen);
}

/** A stream that cannot say is taken to be open. */
export function isOpen(stream: object): boolean {
  const body = stream instanceof Response ? stream.body : stream;
  if (body instanceof Readable) return !body.readableEnded && !body.destroyed;
  return body instanceof ReadableStream ? Boolean(Readable.isReadable(body as never)) : true;
}
