import { type Attributes, type AttributeValue, trace } from '@opentelemetry/api';
import type { EventBus } from '../events/event-bus.js';
import type { CircuitEventOf } from '../types/events.js';

const OF_A_CALL = ['refused', 'wait', 'timeout', 'retry', 'hedge', 'fallback'] as const;

/** Marks the caller's active span with what happens to its call. Returns the functions that end that. */
export const markSpans = (bus: EventBus): (() => void)[] =>
  OF_A_CALL.map((type) => bus.on(type, mark));

function mark(event: CircuitEventOf<(typeof OF_A_CALL)[number]>): void {
  const span = trace.getActiveSpan();
  if (!span?.isRecording()) return;
  // A key may name a customer, and traces travel further than logs.
  const { type, key: _key, at: _at, ...facts } = event;
  const attributes: Attributes = {};
  for (const [name, value] of Object.entries(facts)) {
    attributes[`circuit_breaker.${name.replace(/Ms$/, '_ms')}`] = value as AttributeValue;
  }
  span.addEvent(`circuit_breaker.${type}`, attributes);
}
