import type { HealthIndicatorStatus } from '@nestjs/terminus';

/** What differs between the versions of Terminus. */
export interface Terminus {
  /** Terminus 11 has no such status, and drops an entry that uses it. */
  readonly HealthIndicatorStatus?: { readonly DEGRADED?: HealthIndicatorStatus };
  /** Absent in Terminus 10, where a check is down only if it throws a `HealthCheckError`. */
  readonly HealthIndicatorService?: unknown;
  readonly HealthCheckError?: new (message: string, causes: unknown) => Error;
}

/** The app's Terminus, or nothing of it where that optional peer is not installed. */
export async function loadTerminus(): Promise<Terminus> {
  try {
    return await import('@nestjs/terminus');
  } catch {
    return {};
  }
}
