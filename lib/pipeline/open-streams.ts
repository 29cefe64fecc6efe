import { Readable } from 'node:stream';
import { read } from '../classify/causes.js';
import { isAsyncIterable, streamsIn } from './one-shot.js';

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
