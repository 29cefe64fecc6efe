import type { Attempt, Fault } from './contracts.js';

/** Launches an attempt late, or fails it in place of its work. */
export function launchWithFault(attempt: Attempt, { failureRate, error, delay }: Fault): void {
  const { call } = attempt;
  const proceed = (): void => {
    attempt.stop = undefined;
    if (Math.random() * 100 >= failureRate) return attempt.launch();
    const thrown =
      typeof error === 'string'
        ? Object.assign(new Error(error), { name: 'InjectedFault' })
        : error;
    attempt.end(true, thrown);
  };
  if (!delay) return proceed();
  const timer = setTimeout(call.bind(proceed), delay);
  attempt.stop = () => {
    clearTimeout(timer);
    attempt.release();
  };
}
