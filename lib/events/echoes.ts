import { AsyncLocalStorage } from 'node:async_hooks';
import type { Stalls } from '../pipeline/stalls.js';
import { MINUTE } from './once-a-minute.js';

/** Room for a listener's own call to be retried, refused and answered by its fallback. */
const MAX_ECHOES = 5;
/** For a loop that runs through a queue, and so has lost its async context. */
const FROZEN = { ms: 1000, events: 10_000 };

/** An event that no listener caused, and those that its listeners have caused since. */
export interface Origin {
  echoes: number;
  /** A socket that a listener opened keeps its context for good. */
  readonly until: number;
}

const context = new AsyncLocalStorage<Origin>();

/** Ends the loop of a listener whose protected calls cause the events that it listens to. */
export class Echoes {
  private eventsInStall = 0;

  constructor(private readonly stalls: Stalls) {}

  /** The origin of a call's event, or nothing if the event is an echo too many. */
  trace(): Origin | undefined {
    const now = performance.now();
    const stalledMs = this.stalls.present(now);
    this.eventsInStall = stalledMs ? this.eventsInStall + 1 : 0;
    if (stalledMs > FROZEN.ms && this.eventsInStall > FROZEN.events) return undefined;
    const origin = context.getStore();
    if (!origin || now >= origin.until) return { echoes: 0, until: now + MINUTE };
    return ++origin.echoes <= MAX_ECHOES ? origin : undefined;
  }

  within(origin: Origin, deliver: () => void): void {
    context.run(origin, deliver);
  }
}
