export const MINUTE = 60_000;

/** Keeps a log line that every call could cause to one a minute, for each topic. */
export class OnceAMinute {
  private readonly loggedAt = new Map<string, number>();

  /** Whether `topic` may be logged now. If so, its minute starts. */
  allows(topic = ''): boolean {
    if (performance.now() < (this.loggedAt.get(topic) ?? -Infinity) + MINUTE) return false;
    this.restart(topic);
    return true;
  }

  restart(topic: string): void {
    this.loggedAt.set(topic, performance.now());
  }
}
