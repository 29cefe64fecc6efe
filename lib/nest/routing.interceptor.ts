import {
  type CallHandler,
  type ExecutionContext,
  Inject,
  Injectable,
  Optional,
} from '@nestjs/common';
import type { Observable } from 'rxjs';
import { callObservable } from '../pipeline/shapes/observable.js';
import { CircuitBreakerInterceptor } from './circuit-breaker.interceptor.js';
import { declarationsOf } from './declaration.js';
import { Bindings } from './bindings.js';
import { warnUnowned } from './protected-method.js';

/** Bound to the class itself, since global interceptors miss hybrid apps and Nest 11's gateways. */
@Injectable()
export class RoutingInterceptor extends CircuitBreakerInterceptor {
  constructor(@Optional() @Inject(Bindings) private readonly bindings?: unknown) {
    super();
  }

  override intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    return super.intercept(context, { handle: () => this.route(context, next) });
  }

  private route(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const prototype = context.getClass().prototype as object;
    const handler = context.getHandler();
    const declarations = declarationsOf(prototype);
    const hasOwnCircuit = declarations.some(
      (own) => own.method !== undefined && Reflect.get(own.prototype, own.method) === handler,
    );
    if (hasOwnCircuit) return next.handle();

    const declaration = declarations.find(({ method }) => method === undefined)!;
    if (!(this.bindings instanceof Bindings)) {
      warnUnowned(declaration);
      return next.handle();
    }
    const binding = this.bindings.of(declaration, prototype);
    if (!binding) return next.handle();
    const work = { self: undefined, args: [], signal: undefined, run: () => next.handle() };
    return callObservable({
      circuit: () => binding.circuit.root,
      plan: binding.checked.plan,
      work,
    });
  }
}
