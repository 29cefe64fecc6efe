// Virtual time replaces the globals of a thread, so each thread plays one task at a time.
import { on } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { type Choice, sectionsOf } from './sections.js';

const sections = sectionsOf(workerData as Choice);
const orders = on(parentPort!, 'message') as AsyncIterable<[{ section: number; task: number }]>;

for await (const [{ section, task }] of orders) {
  parentPort!.postMessage(await sections[section]!.tasks[task]!());
}
