import type { Observable } from 'rxjs';

type AnyFunction = (...args: any[]) => unknown;

/**
 * `Value`, or what the compiler infers for it where no type is declared: `string` for a literal,
 * and an array for a tuple. The bare `Value` is what lets a class's type parameter through.
 */
type Widened<Value> =
  | Value
  | (Value extends string
      ? string
      : Value extends number
        ? number
        : Value extends boolean
          ? boolean
          : Value extends readonly (infer Item)[]
            ? readonly Widened<Item>[]
            : Value extends AnyFunction
              ? AnyFunction
              : { [Field in keyof Value]: Widened<Value[Field]> });

/** Nobody reads a `void` result, and `void` is what a method that only throws is taken to give. */
type Answer<Value> = Widened<Value> | void | ([void] extends [Value] ? unknown : never);

type NowOrLater<Value> = Value | PromiseLike<Value>;

type AnswerInPlaceOf<Result> =
  Result extends PromiseLike<infer Value>
    ? NowOrLater<Answer<Value>>
    : Result extends Observable<infer Value>
      ? NowOrLater<Answer<Value>> | Observable<Answer<Value>>
      : Result extends AsyncIterable<infer Item>
        ? NowOrLater<Answer<Item> | Iterable<Answer<Item>> | AsyncIterable<Answer<Item>>>
        : unknown;

/** As methods, so that a parameter is refused only where it cannot be what was passed. */
interface Signatures<Args extends unknown[], Result> {
  same(error: any, ...args: Args): Result;
  /** One by one, which allows fewer or more of them even where `Args` is a type parameter. */
  alike(error: any, a: Args[0], b: Args[1], c: Args[2], d: Args[3], ...others: any[]): Result;
}

/** What can stand in for `Method`. Anything can, if it is generic or has overloads. */
type FallbackFor<Method, Also = never> = Method extends (...args: infer Args) => infer Result
  ? ((...args: Args) => Result) extends Method
    ? Signatures<Args, Result | AnswerInPlaceOf<Result> | Also>['same' | 'alike']
    : AnyFunction
  : never;

/** What the class of `Method` must be, for a fallback given by its `Name` or as the function `Given`. */
export type FallbackOwner<Owner, Method, Name extends string, Given> =
  // A name that is only known to be a string is left to the boot. `Owner` stands for `this`.
  (string extends Name ? object : Record<Name, FallbackFor<Method, NowOrLater<Owner>>>) &
    (Given extends FallbackFor<Method> ? unknown : { 'a fallback that fits': FallbackFor<Method> });

/** A function's type, where a result that is not known passes for any. */
export type GivenFallback<Args extends unknown[], Result> = (
  error: any,
  ...args: Args
) => unknown extends Awaited<Result> ? never : Result;
