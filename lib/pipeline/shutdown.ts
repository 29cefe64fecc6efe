// An app goes on serving after its shutdown has begun: through a grace period, until its requests
// have ended, and until its workers are closed, which is among the last things that Nest does. So
// waits and retries go on until the last hook has run. A job that was under way goes on for as long
// as it moves, since the app may be awaiting it. Any other call has only a short time.

/**
 * How long a call may go on waiting and retrying. With less, workers under a quota lose jobs. With
 * more, the shutdown nears the 10 s after which `docker stop` kills the process.
 */
export const SHUTDOWN_WAIT = 5000;

interface Circuit {
  readonly root: Circuit;
  readonly running: number;
  warn(message: string): void;
}

interface HeldCall {
  readonly circuit: Circuit;
  readonly background: boolean;
  readonly cameInShutdown: boolean;
}

export class Shutdown {
  begun = false;
  begunAt = Infinity;
  /** Whether the last hook has run. */
  over = false;
  /** Whatever holds a call. Each is told as the shutdown begins, and again when it is over. */
  readonly listeners = new Set<() => void>();
  private readonly deadlines = new WeakMap<HeldCall, number>();
  private readonly dropped = new Map<Circuit, number>();

  /** The latest time until which a call may be held, if that is asked at `now`. */
  deadlineFor(call: HeldCall, now = performance.now()): number {
    if (!this.begun) return Infinity;
    if (this.over) return -Infinity;
    if (call.background && !call.cameInShutdown) {
      return call.circuit.running > 0 ? Infinity : now + SHUTDOWN_WAIT;
    }
    const deadline = this.deadlines.get(call) ?? now + SHUTDOWN_WAIT;
    this.deadlines.set(call, deadline);
    return deadline;
  }

  /** Counts a call whose wait or retry the shutdown has cut short. */
  drop({ root }: Circuit): void {
    this.dropped.set(root, (this.dropped.get(root) ?? 0) + 1);
  }

  begin(): void {
    this.begun = true;
    this.begunAt = Math.min(this.begunAt, performance.now());
    for (const listener of Array.from(this.listeners)) listener();
  }

  finish(): void {
    this.over = true;
    this.begin();
    for (const [circuit, calls] of this.dropped) {
      circuit.warn(
        `the shutdown dropped ${calls === 1 ? '1 call' : `${calls} calls`} that had yet to be sent or retried. ` +
          'A job is finished only if it began before the shutdown, keeps moving, and is awaited in a hook.',
      );
    }
    this.dropped.clear();
  }
}
