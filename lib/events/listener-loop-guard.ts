import { AsyncLocalStorage } from 'node:async_hooks';
import type { EventLoopLag } from '../pipeline/event-loop-lag.js';
import { MINUTE } from './per-minute.js';

/** One event may lead to this many more through listeners' calls, in a chain of this length. */
const MAX_CAUSED_EVENTS = 100;
const MAX_ROUNDS = 5;
/**
 * A loop that runs through a queue loses its async context, and so cannot be traced. It is cut when
 * the event loop has been blocked for this long, with this many events meanwhile.
 */
const FROZEN = { ms: 1000, events: 10_000 };

/** Where an event stands among those that listeners have caused from a first one. */
export interface Origin {
  readonly round: number;
  readonly caused: { count: number };
  /** When the chain is forgotten. A socket that a listener opened would keep its context for ever. */
  readonly until: number;
}

const context = new AsyncLocalStorage<Origin>();

/** Ends the loop of a listener whose protected calls cause the events that it listens to. */
export class ListenerLoopGuard {
  private eventsInStall = 0;

  constructor(private readonly lag: EventLoopLag) {}

  /** The origin of a call's event, or nothing if listeners have caused too many. */
  trace(): Origin | undefined {
    const now = performance.now();
    const stalledMs = this.lag.present(now);
    this.eventsInStall = stalledMs ? this.eventsInStall + 1 : 0;
    if (stalledMs > FROZEN.ms && this.eventsInStall > FROZEN.events) return undefined;
    const origin = context.getStore();
    if (!origin || now >= origin.until)
      return { round: 0, caused: { count: 0 }, until: now + MINUTE };
    const allowed = origin.round < MAX_ROUNDS && ++origin.caused.count <= MAX_CAUSED_EVENTS;
    return allowed ? { ...origin, round: origin.round + 1 } : undefined;
  }

  within(origin: Origin, deliver: () => void): void {
    context.run(origin, deliver);
  }
}
