import type { HistoryEntry } from '../events/events.js';

/** What a search looks at. */
export function textsOf(entry: HistoryEntry): (string | undefined)[] {
  const more = entry.type === 'keys' ? (entry.keys ?? []) : [entry.reason];
  return [entry.circuit, entry.key, entry.type === 'action' ? entry.actor : undefined, ...more];
}

/** Keeps the first opening and the first closing of each outage of a fleet. */
export function foldOutages(newestFirst: readonly HistoryEntry[]): HistoryEntry[] {
  const firsts = new Map<string, HistoryEntry>();
  const rows: HistoryEntry[] = [];
  for (const entry of newestFirst.toReversed()) {
    const { outage, type, circuit, key, instance } = entry;
    const id = outage && JSON.stringify([outage, type, circuit, key]);
    const first = id ? firsts.get(id) : undefined;
    if (!first) {
      rows.push(entry);
      if (id) firsts.set(id, entry);
    } else if (type === 'opened') {
      const all = [
        first.instance,
        ...(first.instances ?? []),
        instance,
        ...(entry.instances ?? []),
      ];
      first.instances = [...new Set(all.filter((name) => name !== undefined))];
    }
  }
  return rows.reverse();
}
