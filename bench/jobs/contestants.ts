import { CircuitBreakerRegistry, type CircuitOptions } from 'nestjs-circuit-breaker';
import { boot } from '../app.js';
import { withTimeout } from '../drills/models.js';
import type { Protect } from '../drills/play.js';
import type { Client, Contestant } from './play.js';
import { ATTEMPTS, type Workload } from './workload.js';

const JOB_OPTIONS = { maxWait: '1h', retry: { attempts: ATTEMPTS } };

/** Circuits share nothing, so each can stand for an instance. */
const ours =
  (options: CircuitOptions): Contestant =>
  async ({ instances, timeoutMs }) => {
    const app = await boot({
      defaults: { ...options, timeout: timeoutMs < Infinity && timeoutMs },
    });
    return Array.from({ length: instances }, (_, i): Client => {
      const circuit = app.get(CircuitBreakerRegistry).getOrCreate(`instance-${i}`);
      return {
        patient: (work) => circuit.execute(work, JOB_OPTIONS),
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
      const timed = withTimeout(workload.timeoutMs);
      return { patient: timed, urgent: timed, ...connect(timed, workload) };
    });

export const adaptive = ours({ adaptive: true });
export const defaultRules = ours({});
export const timeoutAlone = overTimeout(() => ({}));
