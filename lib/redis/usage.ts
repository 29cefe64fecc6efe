import type { StoreHost } from '../circuits/store.js';
import { MINUTE } from '../events/per-minute.js';
import type { RequestLoop } from './request-loop.js';
import { idOf } from './format.js';

const NAMES_PER_OPERATION = 1000;

/** Tells the fleet, once a minute, which circuits this instance uses. That sets the quorum. */
export class Usage {
  private readonly activity = new Map<string, number>();
  private readonly reported = new Set<string>();
  private minute = 0;

  constructor(
    private readonly host: StoreHost,
    private readonly requests: RequestLoop,
  ) {}

  report(): void {
    const minute = Math.floor(this.requests.clock.now() / MINUTE);
    if (minute !== this.minute) this.reported.clear();
    this.minute = minute;

    const roots: string[] = [];
    for (const { name, activity } of this.host.circuits.values()) {
      const used = activity > (this.activity.get(name) ?? 0);
      this.activity.set(name, activity);
      if (!used || this.reported.has(name)) continue;
      this.reported.add(name);
      roots.push(idOf({ name }));
    }
    this.send(roots);
  }

  resend(): void {
    this.send([...this.reported].map((name) => idOf({ name })));
  }

  private send(roots: string[]): void {
    while (roots.length > 0) {
      void this.requests.send({ op: 'use', roots: roots.splice(0, NAMES_PER_OPERATION) });
    }
  }
}
