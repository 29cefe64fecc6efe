/** The longest wait for any answer from Redis. */
export const REDIS_TIMEOUT_MS = 1000;

export function withTimeout<T>(ms: number, answer: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // After our event loop has stalled, timers run before an answer that has arrived is read.
    const timer = setTimeout(() => setImmediate(reject, new Error(`no answer in ${ms} ms`)), ms);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
