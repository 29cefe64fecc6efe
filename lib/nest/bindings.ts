import { Inject, Optional } from '@nestjs/common';
import type { Catalog } from '../circuits/catalog.js';
import type { Declared } from '../circuits/option-layers.js';
import { Binding, check, type Checked } from './binding.js';
import { type Declaration, declarationsOf } from './declaration.js';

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

  /** Declares late what the boot could not see. `user` is the instance or its prototype. */
  of(declaration: Declaration, user: object): Binding | undefined {
    const found = this.known.get(declaration);
    if (found || !this.catalog) return found;
    this.declare([user.constructor.prototype as object, declaration.prototype]);
    return this.known.get(declaration);
  }

  /** Checks the classes' decorators, and creates their circuits and the `configured` ones. */
  declare(prototypes: Iterable<object>, configured = new Map<string, Declared>()): void {
    const fresh = new Map<Declaration, Checked>();
    for (const prototype of prototypes) {
      for (const declaration of declarationsOf(prototype)) {
        if (this.known.has(declaration) || fresh.has(declaration)) continue;
        fresh.set(declaration, check(declaration, prototype));
      }
    }
    const all = [...fresh.values()];
    for (const name of new Set([...configured.keys(), ...all.map((checked) => checked.name)])) {
      const uses = all.filter((checked) => checked.name === name);
      const own = configured.get(name);
      const circuit = this.catalog!.declare(name, own ? [own, ...uses] : uses);
      for (const use of uses) this.known.set(use.declaration, new Binding(use, circuit));
    }
  }

  bind(instance: object): void {
    this.declare([Object.getPrototypeOf(instance) as object]);
    if (BINDINGS in instance) (instance as Bound)[BINDINGS] = this;
  }
}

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
