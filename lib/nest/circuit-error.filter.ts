import { type ArgumentsHost, Catch } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import type { RpcException } from '@nestjs/microservices';
import { from } from 'rxjs';
import { CircuitError } from '../errors.js';
import { setRetryAfter, transportError } from './transport-error.js';

/** Gives the interceptor's answers, without sending every request through an Observable. */
@Catch(CircuitError)
export class CircuitErrorFilter extends BaseExceptionFilter {
  override catch(error: CircuitError, host: ArgumentsHost): unknown {
    if (host.getType() === 'http') {
      setRetryAfter(error, host);
      return super.catch(error, host);
    }
    const translated = transportError(error, host);
    if (host.getType() !== 'rpc') return translated;
    // No other filter follows, so this one does what Nest's would with an RpcException.
    return from(translated.catch((thrown: RpcException) => Promise.reject(thrown.getError())));
  }
}
