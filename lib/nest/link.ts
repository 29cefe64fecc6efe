import { Inject, Optional } from '@nestjs/common';
import type { Catalog } from '../registry/catalog.js';
import type { Declared } from '../registry/option-layers.js';
import { Binding, check, type Checked } from './binding.js';
import { type Declaration, declarationsOf } from './declaration.js';

export const LINK = Symbol('CircuitBreaker link');

export interface Linked {
  [LINK]?: Link;
}

/**
 * Leads from a decorated instance to its own app's circuits. It has no dependencies and is filled
 * later, so that the module's options may come from a service that is itself decorated.
 */
export class Link {
  catalog?: Catalog;
  readonly bindings = new Map<Declaration, Binding>();

  /** Declares late what the boot could not see. `user` is the instance or its prototype. */
  binding(declaration: Declaration, user: object): Binding | undefined {
    const known = this.bindings.get(declaration);
    if (known || !this.catalog) return known;
    this.declare([user.constructor.prototype as object, declaration.prototype]);
    return this.bindings.get(declaration);
  }

  /** Checks the classes' decorators, and creates their circuits and the `configured` ones. */
  declare(prototypes: Iterable<object>, configured = new Map<string, Declared>()): void {
    const fresh = new Map<Declaration, Checked>();
    for (const prototype of prototypes) {
      for (const declaration of declarationsOf(prototype)) {
        if (this.bindings.has(declaration) || fresh.has(declaration)) continue;
        fresh.set(declaration, check(declaration, prototype));
      }
    }
    const all = [...fresh.values()];
    for (const name of new Set([...configured.keys(), ...all.map((checked) => checked.name)])) {
      const uses = all.filter((checked) => checked.name === name);
      const own = configured.get(name);
      const circuit = this.catalog!.declare(name, own ? [own, ...uses] : uses);
      for (const use of uses) this.bindings.set(use.declaration, new Binding(use, circuit));
    }
  }

  bind(instance: object): void {
    this.declare([Object.getPrototypeOf(instance) as object]);
    if (LINK in instance) (instance as Linked)[LINK] = this;
  }
}

const linksOfFrozen = new WeakMap<object, Link>();

/** Has Nest hand the link to every instance of the class, whatever its scope. */
export function injectLink(prototype: object): void {
  if (LINK in prototype) return;
  Object.defineProperty(prototype, LINK, {
    get(this: object): Link | undefined {
      return linksOfFrozen.get(this);
    },
    set(this: object, link: unknown): void {
      // A testing module's `useMocker` injects a mock.
      if (!(link instanceof Link)) return;
      const hidden = Reflect.defineProperty(this, LINK, { value: link, writable: true });
      if (!hidden) linksOfFrozen.set(this, link);
      if (link.catalog) link.declare([Object.getPrototypeOf(this) as object]);
    },
  });
  Inject(Link)(prototype, LINK);
  Optional()(prototype, LINK);
}
