import { createHash } from 'node:crypto';
import type { QuotaLedger, QuotaReply, QuotaRequest } from '../pipeline/quota-ledger.js';
import type { EventBus } from '../events/event-bus.js';
import { summarize } from '../events/failure-summary.js';
import { type Connection, type Script, withTimeout } from './connection.js';
import { QUOTA_SCRIPT } from './fleet.generated.js';
import { type Address, idOf, keyOf } from './format.js';
import type { RequestLoop } from './request-loop.js';

/**
 * The longest wait for a reservation. With less, a hiccup of Redis would put every instance on
 * its share. With more, calls would be held up that much longer as Redis hangs.
 */
const RESERVE_TIMEOUT_MS = 250;

/** How often a request with no calls finds out whether Redis is back, so that no call has to. */
const PROBE_INTERVAL_MS = 1000;

const SCRIPT: Script = { name: 'nestjsCircuitBreakerQuota', lua: QUOTA_SCRIPT };

const PROBE: QuotaRequest = {
  windows: [
    {
      limit: 1,
      per: 1,
      weighted: false,
      margin: 0,
      epoch: undefined,
      missed: [],
      demand: [0, 0],
      reports: [],
    },
  ],
  calls: [],
};

/** Keeps the shared windows of `rateLimit` in Redis, with script/quota.lua. */
export class Quotas implements QuotaLedger {
  /** Since when reservations fail, though the store's other requests may not. */
  private failedAt?: number;
  private probe?: NodeJS.Timeout;
  private closed = false;

  constructor(
    private readonly connection: Connection,
    private readonly requests: RequestLoop,
    private readonly prefix: string,
    private readonly bus: EventBus,
  ) {}

  get awaySince(): number | undefined {
    const { leftAt } = this.requests;
    return leftAt === undefined ? this.failedAt : Math.min(leftAt, this.failedAt ?? leftAt);
  }

  get instances(): number | undefined {
    return this.requests.joinedAt === undefined ? undefined : Math.max(1, this.requests.size);
  }

  async reserve(
    address: Address,
    request: (lost: readonly number[]) => QuotaRequest,
    late: (reply: QuotaReply) => void,
  ): Promise<QuotaReply | undefined> {
    if (this.awaySince !== undefined) return undefined;
    const reply = this.exchange(address, request);
    try {
      return await withTimeout(RESERVE_TIMEOUT_MS, reply);
    } catch (error) {
      this.fail(error);
      reply.then(late, () => {});
      return undefined;
    }
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.probe);
  }

  /** If Redis has lost a window's log, asks again with what this instance remembers of it. */
  private async exchange(
    address: Address,
    request: (lost: readonly number[]) => QuotaRequest,
  ): Promise<QuotaReply> {
    const lost: number[] = [];
    for (;;) {
      const reply = await this.run(address, request(lost));
      if (!('lost' in reply)) return reply;
      if (this.failedAt !== undefined) throw new Error('the reply came too late');
      lost.push(...reply.lost);
    }
  }

  private async run(
    address: Address,
    request: QuotaRequest,
  ): Promise<QuotaReply | { lost: number[] }> {
    // A hash keeps users' text out of the names of keys.
    const id = createHash('sha256').update(idOf(address)).digest('hex').slice(0, 32);
    const keys = request.windows.map(({ per, weighted }) =>
      keyOf(this.prefix, `quota:${id}:${per}:${weighted ? 'cost' : 'calls'}`),
    );
    const args = [this.requests.session, JSON.stringify(request)];
    return JSON.parse(
      (await this.connection.runScript(SCRIPT, keys, args)) as string,
    ) as QuotaReply;
  }

  private fail(error: unknown): void {
    if (this.failedAt !== undefined) return;
    this.failedAt = performance.now();
    this.probeLater();
    const cause = JSON.stringify(summarize(error).message);
    this.bus.warnOf(
      'shared quota',
      `A shared rateLimit cannot be counted in Redis, so this instance keeps to its share of the quota: ${cause}. ` +
        'Check Redis and the connection to it.',
    );
  }

  private probeLater(): void {
    if (this.closed) return;
    this.probe = setTimeout(() => {
      withTimeout(RESERVE_TIMEOUT_MS, this.run({ name: '' }, PROBE)).then(
        () => (this.failedAt = undefined),
        () => this.probeLater(),
      );
    }, PROBE_INTERVAL_MS).unref();
  }
}
