/** What a round of answers has shown. */
export type Finding =
  | { readonly is: 'clear' }
  /** `load` is the calls in flight that the dependency seems able to take. */
  | { readonly is: 'overloaded'; readonly load: number }
  /** Fewer calls did no better, so the trouble is the dependency's own and not a matter of load. */
  | { readonly is: 'unrelated' };
