import { UseInterceptors } from '@nestjs/common';
import type { Observable } from 'rxjs';
import type { CircuitBreakerOptions } from '../options/options.js';
import { addDeclaration, declarationsOf } from './declaration.js';
import type { FallbackOwner, GivenFallback } from './fallback-types.js';
import { injectBindings } from './bindings.js';
import { kindOf, type Method, protect } from './protected-method.js';
import { RoutingInterceptor } from './routing.interceptor.js';

type Protectable = PromiseLike<unknown> | Observable<unknown> | AsyncIterable<unknown>;

/**
 * Fits a class, or a method that returns a promise, an Observable or an async iterable, and for
 * which the method named `Fallback` or a function from `Args` to `Result` can stand in.
 */
export interface CircuitBreakerDecorator<
  Fallback extends string = never,
  Args extends any[] = any[],
  Result = unknown,
> {
  (target: abstract new (...args: any[]) => unknown): void;
  <Protected extends (...args: any[]) => Protectable, Owner>(
    target: Owner &
      FallbackOwner<NoInfer<Owner>, NoInfer<Protected>, Fallback, GivenFallback<Args, Result>>,
    method: string | symbol,
    descriptor: TypedPropertyDescriptor<Protected>,
  ): void;
}

/**
 * Sends a method's calls through a circuit. On a controller, resolver or gateway class, it does so
 * for each handler that has no circuit of its own. The options are checked when the app boots.
 */
export function CircuitBreaker<
  Fallback extends string = never,
  Args extends any[] = any[],
  Result = unknown,
>(
  name?: string,
  options?: Omit<CircuitBreakerOptions<Fallback, Args, Result>, 'name'>,
): CircuitBreakerDecorator<NoInfer<Fallback>, Args, Result>;
export function CircuitBreaker<
  Fallback extends string = never,
  Args extends any[] = any[],
  Result = unknown,
>(
  options: CircuitBreakerOptions<Fallback, Args, Result>,
): CircuitBreakerDecorator<NoInfer<Fallback>, Args, Result>;
// Without NoInfer, the compiler takes every member of the decorated class for the fallback.
export function CircuitBreaker(...args: unknown[]): unknown {
  return (target: object, method?: string | symbol, descriptor?: PropertyDescriptor): void => {
    if (method === undefined) decorateClass(target as new () => unknown, args);
    else decorateMethod(target, method, descriptor, args);
  };
}

function decorateClass(type: new () => unknown, args: unknown[]): void {
  const prototype = type.prototype as object;
  const inheritsRouting = declarationsOf(prototype).some(({ method }) => method === undefined);
  if (!inheritsRouting) UseInterceptors(RoutingInterceptor)(type);
  addDeclaration({ place: type.name, prototype, arguments: args });
}

function decorateMethod(
  prototype: object,
  method: string | symbol,
  descriptor: PropertyDescriptor | undefined,
  args: unknown[],
): void {
  if (typeof prototype === 'function' || typeof descriptor?.value !== 'function') {
    const owner = typeof prototype === 'function' ? prototype : prototype.constructor;
    throw new TypeError(
      `@CircuitBreaker() needs an instance method, but ${owner.name}.${String(method)} is ` +
        'static, an accessor or a property. Move the decorator to an instance method.',
    );
  }
  const original = descriptor.value as Method;
  const place = `${prototype.constructor.name}.${String(method)}`;
  const kind = kindOf(original, prototype, method);
  const declaration = { place, prototype, method, arguments: args, kind };
  addDeclaration(declaration);
  injectBindings(prototype);
  descriptor.value = protect(original, declaration);
}
