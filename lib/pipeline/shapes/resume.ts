import type { Work } from '../contracts.js';
import type { Scope } from '../scope.js';

/** The method has run already, in `scope`, so its first attempt must not run it again. */
export function resume(work: Work, result: unknown, scope: Scope): Work {
  let used = false;
  const run: Work['run'] = (attempt) => {
    if (used) return work.run(attempt);
    used = true;
    if (scope.cancellationDelivered || scope.nested?.size) attempt.scope!.nest(scope);
    return result;
  };
  return { self: work.self, args: work.args, signal: work.signal, run };
}
