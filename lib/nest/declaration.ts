import type { Kind } from '../pipeline/shapes/unknown.js';

/** One use of `@CircuitBreaker()`, as written. It belongs to the class, not to any app. */
export interface Declaration {
  /** The class, or `Class.method`. */
  readonly place: string;
  readonly prototype: object;
  /** Absent on a class. */
  readonly method?: string | symbol;
  readonly arguments: readonly unknown[];
  kind?: Kind;
}

const DECLARATIONS = Symbol('CircuitBreaker declarations');

export function addDeclaration(declaration: Declaration): void {
  const { prototype } = declaration;
  Reflect.defineMetadata(DECLARATIONS, [declaration, ...declarationsOf(prototype)], prototype);
}

/** Those of the class and its ancestors, nearest first. */
export const declarationsOf = (prototype: object): readonly Declaration[] =>
  (Reflect.getMetadata(DECLARATIONS, prototype) as Declaration[] | undefined) ?? [];
