// What a postponement needs of BullMQ's keys in Redis, for which BullMQ has no API. A queue that
// is kept elsewhere has none of these keys, and its jobs are simply postponed.
import type { Job, RepeatOptions } from 'bullmq';
import { type Client, type Worker, workerOf } from './worker.js';

/** The options of a job that a scheduler made. */
export interface TickOptions {
  readonly repeat?: RepeatOptions;
}

/** The limiter counts jobs in a key that expires with its window. A later window is owed nothing. */
const REFUND_SCRIPT = `
local duration = tonumber(ARGV[1]) or tonumber(redis.call('HGET', KEYS[2], 'duration'))
local left = redis.call('PTTL', KEYS[1])
if duration and left > 0 and duration - left >= tonumber(ARGV[2]) then
  if tonumber(redis.call('GET', KEYS[1])) > 0 then redis.call('DECR', KEYS[1]) end
end`;

/** A worker notes when it takes a job just before Redis counts it, which may begin the window. */
const TRIP_TO_REDIS = 50;

export class QueueKeys {
  private constructor(
    private readonly job: Job,
    private readonly worker: Worker,
    private readonly client: Client,
  ) {}

  static async of(job: Job): Promise<QueueKeys | undefined> {
    const worker = workerOf(job);
    const client = await (worker?.getBackend?.() ?? worker)?.client;
    return client && new QueueKeys(job, worker!, client);
  }

  /** Gives back the job's turn under the worker's `limiter`, or under the queue's own rate limit. */
  async refundLimiter(): Promise<void> {
    const { job, worker, client } = this;
    const takenMsAgo = Date.now() - job.processedOn! - TRIP_TO_REDIS;
    const keys = [worker.toKey('limiter'), worker.toKey('meta')];
    const args = [...keys, worker.opts.limiter?.duration ?? '', takenMsAgo];
    if (!client.refundLimiter)
      client.defineCommand('refundLimiter', { numberOfKeys: keys.length, lua: REFUND_SCRIPT });
    await client.refundLimiter!(...args);
  }

  /** For a tick of a scheduler or a repeatable job: when a later tick is due, if there is one. */
  async nextTickAt(): Promise<number> {
    const { job, worker, client } = this;
    const latest = Number(await client.zscore(worker.toKey('repeat'), job.repeatJobKey!));
    // A tick's id ends in its time.
    return latest > Number(job.id!.split(':').at(-1)) ? latest : Infinity;
  }

  /**
   * A worker schedules the next tick whenever it takes one, so a tick that comes back would start a
   * second series. An end date in the past, on this tick alone, prevents that.
   */
  async scheduleNoMoreTicks(): Promise<void> {
    const key = this.worker.toKey(this.job.id!);
    const opts = JSON.parse((await this.client.hget(key, 'opts'))!) as TickOptions;
    const repeat = { ...opts.repeat, endDate: 1 };
    await this.client.hset(key, { opts: JSON.stringify({ ...opts, repeat }) });
  }
}
