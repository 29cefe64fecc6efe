import { types } from 'node:util';
import { Logger } from '@nestjs/common';
import { Observable } from 'rxjs';
import type { Work } from '../pipeline/contracts.js';
import { callObservableMethod } from '../pipeline/shapes/early.js';
import { callPromise } from '../pipeline/shapes/promise.js';
import { Reader } from '../pipeline/shapes/reader.js';
import { callUnknown, type Kind } from '../pipeline/shapes/unknown.js';
import type { Declaration } from './declaration.js';
import type { Binding } from './binding.js';
import { BINDINGS, type Bindings, type Bound } from './bindings.js';

export type Method = (this: unknown, ...args: unknown[]) => unknown;

const warned = new WeakSet<object>();

export function warnUnowned({ prototype }: Declaration): void {
  if (warned.has(prototype)) return;
  warned.add(prototype);
  new Logger('CircuitBreaker').warn(
    `${prototype.constructor.name} runs unprotected, as no app with CircuitBreakerModule owns ` +
      'this instance. Import CircuitBreakerModule.forRoot() in the app, and let Nest construct ' +
      'the instance or pass it to registry.bind().',
  );
}

/** A refused method must not run, so what it would return has to be told some other way. */
export function kindOf(method: Method, prototype: object, name: string | symbol): Kind | undefined {
  const declared = Reflect.getOwnMetadata('design:returntype', prototype, name) as
    { prototype?: unknown } | undefined;
  if (types.isAsyncFunction(method) && types.isGeneratorFunction(method)) return 'iterable';
  if (types.isAsyncFunction(method) || declared === Promise) return 'promise';
  const streams = declared === Observable || declared?.prototype instanceof Observable;
  return streams ? 'observable' : undefined;
}

export function protect(method: Method, declaration: Declaration): Method {
  function run(this: Work): unknown {
    return method.apply(this.self, this.args as unknown[]);
  }

  // Nearly every process has one app, so the last lookup is the next one too.
  let last: { bindings: Bindings; binding: Binding } | undefined;

  function bind(bindings: Bindings | undefined, self: unknown): Binding | undefined {
    const binding = bindings?.of(declaration, self as object);
    if (binding) last = { bindings: bindings!, binding };
    return binding;
  }

  function wrapper(this: unknown, ...args: unknown[]): unknown {
    const bindings = (this as Bound | undefined)?.[BINDINGS];
    const binding = last && last.bindings === bindings ? last.binding : bind(bindings, this);
    if (!binding) {
      if (!bindings) warnUnowned(declaration);
      return method.apply(this, args);
    }
    const { plan, returns = declaration.kind } = binding.checked;
    const work: Work = { self: this, args, signal: binding.signalFor(this, args), run };
    if (returns === 'promise') return callPromise(binding.partitionFor(this, args), plan, work);
    const lazy = { circuit: binding.partitionFor.bind(binding, this, args), plan, work };
    if (returns === 'iterable') return new Reader(lazy);
    if (!returns) return callUnknown(lazy, (kind) => (declaration.kind = kind));
    return callObservableMethod(lazy, binding.habit);
  }

  // Decorators that ran before ours have left their marks on the method.
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), wrapper);
  }
  return Object.defineProperties(Object.assign(wrapper, method), {
    name: { value: method.name },
    length: { value: method.length },
  });
}
