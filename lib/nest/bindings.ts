import { Inject, Optional } from '@nestjs/common';
import type { Catalog } from '../circuits/catalog.js';
import { groupBy } from '../history/group-by.js';
import { Binding, check, type Checked } from './binding.js';
import { type Declaration, declarationsOf } from './declaration.js';
import type { Listed } from './features.js';
import { hidePartialProperties } from './internals.js';

export const BINDINGS = Symbol('CircuitBreaker bindings');

export interface Bound {
  [BINDINGS]?: Bindings;
}

/**
 * Leads from a decorated instance to its own app's circuits. It has no dependencies and is filled
 * later, so that the module's options may come from a service that is itself decorated.
 */
export class Bindings {
  catalog?: Catalog;
  readonly known = new Map<Declaration, Binding>();

  /**
   * Nothing, if the call is to go straight through. A class that the boot did not find is declared
   * now. `user` is the instance or its prototype.
   */
  of(declaration: Declaration, user: object): Binding | undefined {
    if (!this.catalog?.enabled) return undefined;
    const found = this.known.get(declaration);
    if (found) return found;
    this.declare([user.constructor.prototype as object, declaration.prototype]);
    return this.known.get(declaration);
  }

  /** Checks the classes' decorators, and creates their circuits and the `listed` ones. */
  declare(prototypes: Iterable<object>, listed: readonly Listed[] = []): void {
    const fresh = new Map<Declaration, Checked>();
    for (const prototype of prototypes) {
      for (const declaration of declarationsOf(prototype)) {
        if (this.known.has(declaration) || fresh.has(declaration)) continue;
        fresh.set(declaration, check(declaration, prototype));
      }
    }
    const byName = groupBy([...listed, ...fresh.values()], ({ name }) => name);
    for (const [name, declarations] of byName) this.catalog!.declare(name, declarations);
    for (const [declaration, use] of fresh) {
      this.known.set(declaration, new Binding(use, this.catalog!.get(use.name)));
    }
  }

  bind(instance: object): void {
    this.declare([Object.getPrototypeOf(instance) as object]);
    if (BINDINGS in instance) (instance as Bound)[BINDINGS] = this;
  }
}

hidePartialProperties(BINDINGS);

const bindingsOfFrozen = new WeakMap<object, Bindings>();

/** Has Nest hand the bindings to every instance of the class, whatever its scope. */
export function injectBindings(prototype: object): void {
  if (BINDINGS in prototype) return;
  Object.defineProperty(prototype, BINDINGS, {
    get(this: object): Bindings | undefined {
      return bindingsOfFrozen.get(this);
    },
    set(this: object, bindings: unknown): void {
      // A testing module's `useMocker` injects a mock.
      if (!(bindings instanceof Bindings)) return;
      const hidden = Reflect.defineProperty(this, BINDINGS, { value: bindings, writable: true });
      if (!hidden) bindingsOfFrozen.set(this, bindings);
      if (bindings.catalog) bindings.declare([Object.getPrototypeOf(this) as object]);
    },
  });
  Inject(Bindings)(prototype, BINDINGS);
  Optional()(prototype, BINDINGS);
}
