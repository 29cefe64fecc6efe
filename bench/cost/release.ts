import type * as Library from 'nestjs-circuit-breaker';

interface Release {
  hasRelease(this: void, version: string): boolean;
  buildRelease(this: void, version: string): void;
  loadRelease(this: void, path: string, version: string): Promise<typeof Library>;
}

/** The release that today's costs are compared with. */
export const LAST_RELEASE = '0.2';

// This runs from build/bench/cost.
const script = new URL('../../../scripts/release.js', import.meta.url).href;

export const { hasRelease, buildRelease, loadRelease } = (await import(script)) as Release;
