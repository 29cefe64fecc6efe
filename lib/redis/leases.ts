import type { Permit } from '../breaker/state.js';
import { eventBase } from '../events/reports.js';
import type { SharedPartition, StoreHost } from '../circuits/store.js';
import { within } from './connection.js';
import type { Exchange } from './exchange.js';
import { aim } from './format.js';
import type { Health } from './health.js';
import type { Known, Verdicts } from './verdicts.js';

const VERDICT_GONE = -1;

/** Holds probes to their fleet-wide limit, and reports how they went. */
export class Leases {
  private readonly held = new WeakMap<Permit, { verdict: Known; lease: number }>();
  private count = 0;

  constructor(
    private readonly host: StoreHost,
    private readonly exchange: Exchange,
    private readonly verdicts: Verdicts,
    private readonly health: Health,
    private readonly leaseWait: number,
  ) {}

  request(partition: SharedPartition, probe: Permit): Promise<boolean> | boolean {
    const verdict = this.verdicts.followedBy(partition);
    if (!verdict || this.health.status === 'down') return true;
    if (performance.now() < (verdict.deniedUntil ?? 0)) return false;

    const lease = ++this.count;
    this.held.set(probe, { verdict, lease });
    const { halfOpenMaxCalls: limit, probeTimeout: lifetime } = partition.settings();
    const terms = { generation: verdict.generation, lease, limit, lifetime };
    const answer = this.exchange.ask({ op: 'lease', ...aim(partition), ...terms });
    return within(this.leaseWait, answer).then(
      (wait = 0) => {
        if (wait === VERDICT_GONE) this.exchange.refetch();
        if (wait <= 0) return true;
        this.held.delete(probe);
        // Those denied together should not come back together.
        verdict.deniedUntil = performance.now() + wait * (0.5 + Math.random() / 2);
        return false;
      },
      (error: unknown) => {
        this.health.tooSlow(error);
        return true;
      },
    );
  }

  /** A failure only frees the lease here. The local reopening that follows is what reports it. */
  async settle(partition: SharedPartition, probe: Permit, succeeded: boolean): Promise<void> {
    const held = this.held.get(probe);
    if (!held) return;
    this.held.delete(probe);
    const { verdict, lease } = held;
    const incident = partition.incident();
    const { successThreshold: threshold } = partition.settings();
    const { generation, since } = verdict;
    const report = { op: 'probed', ...aim(partition), generation, lease, succeeded, threshold };
    const closedFleet = await this.exchange.ask(report);
    // One that closed by its own probes has its entry already.
    if (!closedFleet || verdict.overruled || !incident) return;
    this.host.record({
      type: 'closed',
      ...eventBase(partition),
      from: 'half-open',
      trigger: 'fleet',
      reason: "the fleet's probes succeeded",
      durationMs: Math.round(this.exchange.clock.now() - since),
      refused: incident.refused,
      failedProbes: incident.reopenings,
    });
  }
}
