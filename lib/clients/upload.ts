import { finished, Readable } from 'node:stream';
import { causesOf, isObject, read } from '../classify/causes.js';
import { markFailedUpload } from '../classify/families/unsent-requests.js';

/** A web stream, a Node stream of any age, or a generator: a body that can be sent only once. */
export const isOneShot = (body: unknown): body is object =>
  isObject(body) &&
  (Symbol.asyncIterator in body || Boolean(read(body, 'pipe') ?? read(body, 'next')));

/** The latest request that each stream was given to. */
const owners = new WeakMap<object, Upload>();

/**
 * Looks after a streamed body. A bare client starts to read it at once. A protected one may wait
 * first, or never send it, and meanwhile the stream must not lose data, crash the process with an
 * `'error'` event, or stay open.
 */
export class Upload {
  /** What to give the client. */
  readonly body: object;
  private error: unknown;
  private sent = false;
  private paused?: Readable;

  /** `onEarlyError` hears if the stream fails before it is sent. */
  constructor(
    body: object,
    private readonly onEarlyError: (error: unknown) => void,
  ) {
    this.body = body;
    owners.set(body, this);
    if (body instanceof ReadableStream || (read(body, 'pipe') && read(body, 'on'))) {
      finished(body as Readable, { writable: false }, (error) => error && this.failed(error));
    } else if (Symbol.asyncIterator in body && !read(body, 'getReader')) {
      this.body = this.watched(body as AsyncIterable<unknown>);
    }
    // A listener for progress has set it flowing.
    if (body instanceof Readable && body.readableFlowing) this.paused = body.pause();
  }

  /** Runs the attempt. If the body is why it fails, that does not count against the host. */
  async send<Answer>(attempt: () => Promise<Answer>): Promise<Answer> {
    this.sent = true;
    try {
      return await attempt();
    } catch (error) {
      // A web stream reports its error a tick after its reader has seen it.
      await new Promise((resolve) => process.nextTick(resolve));
      if (this.error && [...causesOf(error)].includes(this.error)) markFailedUpload(error);
      throw error;
    }
  }

  /** Closes a stream that was never sent, unless the caller at once sends it elsewhere. */
  release(): void {
    if (this.sent) return;
    setImmediate(() => {
      if (owners.get(this.body) !== this) return;
      if (this.paused) this.paused.resume();
      else closeUnread(this.body);
    });
  }

  private failed(error: unknown): void {
    this.error = error;
    if (!this.sent) this.onEarlyError(error);
  }

  private async *watched(chunks: AsyncIterable<unknown>): AsyncGenerator {
    try {
      yield* chunks;
    } catch (error) {
      this.failed(error);
      throw error;
    }
  }
}

function closeUnread(stream: object): void {
  if (stream instanceof ReadableStream) {
    // It rejects if the stream has a reader, or has failed.
    stream.cancel().catch(() => {});
  } else if (stream instanceof Readable && stream.readableFlowing === null) {
    // Destroying a request to our own server would take its connection, and so our answer.
    if (!read(stream, 'method')) stream.destroy();
  }
}
