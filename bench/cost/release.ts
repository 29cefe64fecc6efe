import type * as Library from 'nestjs-circuit-breaker';

/** Each is about the last release, with which today's costs are compared. */
interface Release {
  hasRelease(this: void): boolean;
  buildRelease(this: void): void;
  loadRelease(this: void, path: string): Promise<typeof Library>;
}

// This runs from build/bench/cost.
const script = new URL('../../../scripts/release.js', import.meta.url).href;

export const { hasRelease, buildRelease, loadRelease } = (await import(script)) as Release;
