import type { Call, Result, Stage } from '../contracts.js';

export const fallback =
  (inner: Stage): Stage =>
  (call, sink) =>
    inner(call, { settle: (result) => call.answered || sink.settle(orFallback(call, result)) });

/** The fallback's answer in place of a failure or a refusal that it covers. */
export function orFallback({ circuit, options, work }: Call, result: Result): Result {
  const { fallback: answer, fallbackIf } = options;
  const { kind, error } = result;
  if (!answer || kind === 'answer') return result;
  if (fallbackIf && !circuit.safely('fallbackIf', () => fallbackIf(error))) return result;
  result.attempt?.stop?.();
  circuit.note({ type: 'fallback' });
  try {
    return { kind: 'fallback', threw: false, value: answer.call(work.self, error, ...work.args) };
  } catch (thrown) {
    return { kind: 'fallback', threw: true, value: thrown };
  }
}
