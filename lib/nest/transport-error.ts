import * as common from '@nestjs/common';
import type { ArgumentsHost } from '@nestjs/common';
import type { CircuitError } from '../errors.js';

const GRPC_DEADLINE_EXCEEDED = 4;
const GRPC_UNAVAILABLE = 14;

/** What Express and Fastify have in common. */
interface Reply {
  headersSent?: boolean;
  header?(name: string, value: string): unknown;
}

/** Rejects with the error that the context's transport knows how to send, without logging it. */
export async function transportError(error: CircuitError, context: ArgumentsHost): Promise<never> {
  const { code, message, retryAfterMs } = error;
  const details = { code, ...(retryAfterMs !== undefined && { retryAfterMs }) };

  // The packages are loaded on first need, since only an app that uses them has them.
  switch (context.getType<string>()) {
    case 'http':
      setRetryAfter(error, context);
      throw error;
    case 'graphql':
      throw Object.assign(graphqlError(error), { extensions: details, stack: undefined });
    case 'rpc': {
      const { RpcException } = await import('@nestjs/microservices');
      if (!isGrpc(context)) throw new RpcException({ status: 'error', message, ...details });
      const status = code === 'TIMEOUT' ? GRPC_DEADLINE_EXCEEDED : GRPC_UNAVAILABLE;
      throw new RpcException({ code: status, message });
    }
    case 'ws': {
      const { WsException } = await import('@nestjs/websockets');
      throw new WsException({ status: 'error', message, ...details });
    }
    default:
      throw error;
  }
}

/**
 * An error that Nest does not log, and whose code its Apollo driver leaves alone. Nest 10 has no
 * `IntrinsicException`, but treats an `HttpException` like one if its body is only a text.
 */
function graphqlError(error: CircuitError): Error {
  const { IntrinsicException } = common as Partial<typeof common>;
  return IntrinsicException
    ? new IntrinsicException(error.message)
    : new common.HttpException(error.message, error.getStatus());
}

export function setRetryAfter({ retryAfterMs }: CircuitError, context: ArgumentsHost): void {
  if (retryAfterMs === undefined) return;
  const reply = context.switchToHttp().getResponse<Reply>();
  // Never 0, which would invite a client to retry in a tight loop.
  const seconds = Math.max(1, Math.ceil(retryAfterMs / 1000));
  if (!reply.headersSent) reply.header?.('Retry-After', String(seconds));
}

/** Among a gRPC handler's arguments is the call, whatever kind of handler it is. */
const isGrpc = (context: ArgumentsHost): boolean =>
  context
    .getArgs<({ sendMetadata?: unknown } | undefined)[]>()
    .some((argument) => typeof argument?.sendMetadata === 'function');
