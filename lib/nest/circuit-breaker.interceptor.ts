import {
  type CallHandler,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { catchError, type Observable } from 'rxjs';
import { CircuitError } from '../errors.js';
import { transportError } from './transport-error.js';

/**
 * Turns this library's errors into each transport's own. The module registers it globally, and
 * `@CircuitBreaker()` on a class binds one that also routes the handlers.
 */
@Injectable()
export class CircuitBreakerInterceptor implements NestInterceptor {
  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    return next.handle().pipe(
      catchError((error: unknown) => {
        if (error instanceof CircuitError) return transportError(error as CircuitError, context);
        throw error;
      }),
    );
  }
}
