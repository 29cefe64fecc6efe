// How a scenario is judged: by its own target, or else beside its control.
import { BESIDE_CONTROL } from '../bounds.js';
import { atLeast, atMost, type Check } from '../checks.js';
import type { Tally } from './play.js';
import { capacityOf, type Figures, type Scenario } from './workload.js';

/** Where load makes no difference, a request's luck alone says whether it would be served. */
export function needsControl(scenario: Scenario, run: Tally): boolean {
  const { target, knee, lockout, incident } = scenario;
  if (run.calls > 0 && !target) return true;
  const isLimited = capacityOf(scenario) < Infinity || Boolean(knee ?? lockout);
  return run.liveCalls > 0 && (isLimited || incident?.kind === 'pause');
}

export function figuresOf({ incident }: Scenario, run: Tally, control?: Tally): Figures {
  return {
    lost: run.calls - run.served,
    seconds: run.servedSeconds,
    wasted: (100 * (run.attempts - run.served)) / run.calls,
    served: (100 * run.liveServed) / (control?.liveServed ?? run.liveCalls),
    failed: (100 * (run.requests - run.requestsServed)) / run.requests,
    spoiled: run.spoiled,
    opensAfter: run.openedAt - (incident?.from ?? 0),
    sentMeanwhile: run.sentMeanwhile,
  };
}

export function targetBeside({ lockout }: Scenario, run: Tally, control?: Tally): Partial<Figures> {
  const { served, timeFactor, extraSeconds } = BESIDE_CONTROL;
  const forRequests = run.liveCalls > 0 ? { served } : {};
  if (run.calls === 0) return forRequests;
  const hintForEveryone = lockout?.hint ? lockout.seconds : 0;
  const seconds = timeFactor * control!.servedSeconds + extraSeconds + hintForEveryone;
  return { ...forRequests, lost: 0, seconds };
}

export const checksAgainst = (target: Partial<Figures>, figures: Figures): Check[] =>
  Object.entries(target).map(([name, bound]) =>
    (name === 'served' ? atLeast : atMost)(name, figures[name as keyof Figures], bound),
  );
