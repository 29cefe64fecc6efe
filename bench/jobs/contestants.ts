import { CircuitBreakerRegistry, type CircuitOptions } from 'nestjs-circuit-breaker';
import { boot } from '../app.js';
import { withTimeout } from '../drills/models.js';
import type { Protect } from '../drills/play.js';
import { ourOptions, toldMs } from '../settings.js';
import type { Client, Contestant } from './play.js';
import { ATTEMPTS, type Scenario, type Workload } from './workload.js';

const JOB_OPTIONS = { maxWait: '1h', retry: { attempts: ATTEMPTS } };

/** Circuits share nothing, so each can stand for an instance. */
const ours =
  (rules: CircuitOptions): Contestant =>
  async (workload) => {
    const { options, itemOptions = JOB_OPTIONS } = workload as Partial<Scenario>;
    const app = await boot({ defaults: { ...ourOptions(workload), ...options, ...rules } });
    return Array.from({ length: workload.instances }, (_, i): Client => {
      const circuit = app.get(CircuitBreakerRegistry).getOrCreate(`instance-${i}`);
      return {
        patient: (work) => circuit.execute(work, itemOptions),
        urgent: (work) => circuit.execute(work),
        snapshot: () => circuit.snapshot(),
      };
    });
  };

/** A contestant that adds to a plain timeout, for calls of either kind. */
export const overTimeout =
  (connect: (timed: Protect, workload: Workload) => Partial<Client>): Contestant =>
  async (workload) =>
    Array.from({ length: workload.instances }, () => {
      const timed = withTimeout(toldMs(workload));
      return { patient: timed, urgent: timed, ...connect(timed, workload) };
    });

export const adaptive = ours({});
export const classic = ours({ adaptive: false });
export const timeoutAlone = overTimeout(() => ({}));
