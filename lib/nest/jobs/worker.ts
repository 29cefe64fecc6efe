import type { WorkerOptions } from 'bullmq';

/** What ioredis, which older versions of BullMQ hand out, shares with BullMQ's own adapters. */
export interface Client {
  zscore(key: string, member: string): Promise<string | null>;
  hget(key: string, field: string): Promise<string | null>;
  hset(key: string, fields: Record<string, string>): Promise<unknown>;
  defineCommand(name: string, script: { numberOfKeys: number; lua: string }): void;
  /** Our own script, once it has been defined. */
  refundLimiter?(...args: unknown[]): Promise<unknown>;
}

/** A worker of BullMQ 4, 5 or 6. */
export interface Worker {
  readonly opts: WorkerOptions;
  readonly concurrency?: number;
  readonly client?: Promise<Client>;
  getBackend?(): { client?: Promise<Client> };
  toKey(name: string): string;
}

/** The worker that has taken a job, which BullMQ keeps in a protected field. */
export const workerOf = (job: unknown): Worker | undefined =>
  (job as { queue?: Worker } | undefined)?.queue;

export function concurrencyOf(job: unknown): number {
  const worker = workerOf(job);
  return worker?.concurrency ?? worker?.opts?.concurrency ?? Infinity;
}
