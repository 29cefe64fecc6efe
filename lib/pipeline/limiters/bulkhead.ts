import type { Attempt, Limiter, PipelineCircuit, Refusal, Wait } from '../contracts.js';
import type { Scope } from '../scope.js';

const FULL: Refusal = { reason: 'bulkhead' };

/** Slots for calls in flight, and a first-in, first-out queue for the rest. */
export class Bulkhead implements Limiter {
  readonly outlivesPermit = true;
  readonly holders = new Set<Scope>();
  readonly queue = new Set<() => void>();
  private draining = false;

  constructor(private readonly circuit: PipelineCircuit) {}

  get busy(): boolean {
    return this.holders.size > 0;
  }

  acquire({ scope, call }: Attempt): undefined | Refusal | Wait {
    if (call.enclosing?.nearest((each) => each.running && this.holders.has(each))) return undefined;
    scope.needsContext = true;
    if (this.queue.size === 0 && this.hasRoom()) return void this.holders.add(scope);
    const { bulkhead } = this.circuit.settings;
    if (!bulkhead || this.queue.size >= bulkhead.maxQueue) return FULL;
    return (done) => {
      const leave = (): void => {
        clearTimeout(timer);
        this.queue.delete(enter);
      };
      const enter = (refusal?: Refusal): void => {
        leave();
        if (!refusal) this.holders.add(scope);
        done(refusal);
      };
      const timer = setTimeout(enter, bulkhead.queueTimeout, FULL);
      this.queue.add(enter);
      return leave;
    };
  }

  release({ scope }: Attempt): void {
    this.holders.delete(scope);
    this.configure();
  }

  /** A loop, not recursion: a long queue of calls that end at once must not fill the stack. */
  configure(): void {
    if (this.draining) return;
    this.draining = true;
    for (const enter of this.queue) {
      if (!this.hasRoom()) break;
      enter();
    }
    this.draining = false;
  }

  private hasRoom(): boolean {
    const { bulkhead, enforce } = this.circuit.settings;
    return !bulkhead || !enforce || this.holders.size < bulkhead.maxConcurrent;
  }
}
