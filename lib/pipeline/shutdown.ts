// An app goes on serving after its shutdown has begun: through a grace period, until its requests
// have ended, and until its workers are closed, which is among the last things that Nest does. So
// waits and retries go on until the last hook has run, but each call has only a short time for them.

/**
 * How long a call may go on waiting and retrying. With less, workers under a quota lose jobs. With
 * more, the shutdown nears the 10 s after which `docker stop` kills the process.
 */
export const SHUTDOWN_WAIT = 5000;

export class Shutdown {
  begunAt = Infinity;
  private over = false;
  private readonly deadlines = new WeakMap<object, number>();
  /** Whatever holds a call. Each is told as the shutdown begins, and again when it is over. */
  readonly listeners = new Set<() => void>();

  get begun(): boolean {
    return this.begunAt < Infinity;
  }

  /** The latest time until which a call may wait. Its time runs from the first `since` given. */
  deadlineFor(call: object, since = performance.now()): number {
    if (!this.begun) return Infinity;
    if (this.over) return -Infinity;
    const deadline = this.deadlines.get(call) ?? since + SHUTDOWN_WAIT;
    this.deadlines.set(call, deadline);
    return deadline;
  }

  begin(): void {
    this.begunAt = Math.min(this.begunAt, performance.now());
    for (const listener of Array.from(this.listeners)) listener();
  }

  finish(): void {
    this.over = true;
    this.begin();
  }
}
