// How full a circuit's bulkhead, queue and quotas are.
import { write } from './dom.js';
import { showRows } from './rows.js';
import { counted, joined, duration, number } from './words.js';

const WAITS_FOR = {
  open: 'the circuit to close',
  bulkhead: 'a slot in the bulkhead',
  adaptive: 'room under the limit',
  'rate-limit': 'the quota',
};

function bulkheadText({ bulkhead, keys }) {
  if (!bulkhead) return undefined;
  const { active, queued, maxConcurrent } = bulkhead;
  // Each key has slots of its own, so their sum has no single limit.
  const slots = keys ? `${active} active, ${maxConcurrent} a key` : `${active} of ${maxConcurrent}`;
  return `Bulkhead: ${slots}, ${queued} queued`;
}

export function waitingText({ waiting }) {
  if (!waiting) return undefined;
  const { calls, longestMs, reason } = waiting;
  const who = `${counted(calls, 'call')} ${calls === 1 ? 'waits' : 'wait'}`;
  return `${who} for ${WAITS_FOR[reason]}, the longest for ${duration(longestMs)}`;
}

export function quotaText({ limit, perMs, used, weighted, shared }) {
  const span = perMs < 1000 ? `${perMs} ms` : duration(perMs);
  const share = `${number(used)} of ${number(limit)} ${weighted ? 'in cost' : 'calls'} per ${span}`;
  return joined(', ', `Quota: ${share}`, shared && 'for the whole fleet');
}

export function showLoad(parts, circuit) {
  write(parts.waiting, waitingText(circuit));
  write(parts.load, bulkheadText(circuit));
  showRows(parts.quotas, circuit.quota ?? [], ({ text, meter }, window) => {
    write(text, joined(', ', quotaText(window), circuit.keys && 'on the busiest key'));
    meter.value = window.used / window.limit;
  });
}
