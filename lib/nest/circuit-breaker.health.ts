import * as v from 'valibot';
import { fields, parse } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { awaitsKeyedCall, hasBeenCalled, openKeys, takeSnapshot } from '../circuits/readings.js';
import type { Period } from '../history/period.js';
import { present } from '../events/reports.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import type { Terminus } from './terminus.js';

const optionsSchema = fields({
  circuits: v.optional(v.array(v.string('a text'), 'a list of names')),
});

/** One circuit in the health check. It has no free text, since `/health` is often public. */
export interface CircuitHealth extends Pick<
  CircuitSnapshot,
  'state' | 'since' | 'override' | 'retryAfterMs' | 'limit' | 'window' | 'keys'
> {
  critical: boolean;
  /** Present in a dry run. */
  enforce?: false;
  /** Present while it or a key is open or limited because calls hang or pile up. A fixed text. */
  reason?: string;
}

// Only a doc comment reaches the published types, which must compile without the optional peer.
/** @ts-ignore */
type HealthStatus = import('@nestjs/terminus').HealthIndicatorStatus;

/** What the health check says of the circuits. */
export type CircuitsHealth = {
  status: HealthStatus;
  open: string[];
  halfOpen: string[];
  circuits: Record<string, CircuitHealth>;
  /** Present where there is a store. It never changes `status`. */
  store?: 'up' | 'down';
};

/** Reports the circuits to Terminus, from memory alone. */
export class CircuitBreakerHealthIndicator {
  readonly #catalog: Catalog;
  readonly #terminus: Terminus;

  /** @internal */
  constructor(catalog: Catalog, terminus: Terminus) {
    this.#terminus = terminus;
    this.#catalog = catalog;
  }

  /**
   * Down while a critical circuit is open, unless it is forced or a dry run. Degraded, where
   * Terminus has that status, while any other is open or half-open. With Terminus 10, down is
   * thrown as the `HealthCheckError` that it expects.
   *
   * @param options - `circuits` names those to look at, by default all.
   */
  isHealthy<const Key extends string>(
    key: Key,
    options: { circuits?: readonly string[] } = {},
  ): Record<Key, CircuitsHealth> {
    const catalog = this.#catalog;
    const names = parse(optionsSchema, options, 'isHealthy()').circuits ?? catalog.circuits.keys();
    const circuits = [...names].map((name) => [name, healthOf(catalog.get(name))] as const);
    const inState = (state: string): string[] =>
      circuits.filter(([, health]) => health.state === state).map(([name]) => name);

    const down = circuits.some(([, health]) => failsCheck(health));
    const troubled = circuits.some(([name]) => isTroubled(catalog.get(name)));
    const { HealthIndicatorStatus, HealthIndicatorService, HealthCheckError } = this.#terminus;
    const degraded = HealthIndicatorStatus?.DEGRADED ?? 'up';
    const health: CircuitsHealth = present({
      status: down ? 'down' : troubled ? degraded : 'up',
      open: inState('open'),
      halfOpen: inState('half-open'),
      circuits: Object.fromEntries(circuits),
      store: catalog.store?.status,
    });
    const result = { [key]: health } as Record<Key, CircuitsHealth>;
    if (down && !HealthIndicatorService && HealthCheckError) {
      throw new HealthCheckError('A critical circuit is open', result);
    }
    return result;
  }
}

/** A forced circuit passes. Otherwise a kill switch would take every instance out of service. */
const failsCheck = ({ state, critical, override, enforce }: CircuitHealth): boolean =>
  state === 'open' && critical && enforce !== false && !override;

/** A key that no call has used, such as a mistyped one, is no sign of trouble. */
function isTroubled(circuit: NamedCircuit): boolean {
  const open = !circuit.root.breaker.closed && !awaitsKeyedCall(circuit);
  return open || openKeys(circuit).some(hasBeenCalled);
}

/** Only these reasons are told. They leave no failure to count, and hold no text of the app's. */
const isForLateAnswers = ({ opening }: Period): boolean =>
  opening?.trigger === 'unanswered' || opening?.trigger === 'lateness';

function healthOf(circuit: NamedCircuit): CircuitHealth {
  const { state, since, override, retryAfterMs, limit, window, keys } = takeSnapshot(circuit);
  const { critical, enforce } = circuit.settings;
  const late = [...circuit.recorder.all('open'), ...circuit.recorder.all('limit')].find(
    isForLateAnswers,
  );
  const dryRun = enforce ? undefined : enforce;
  return present({
    state,
    since,
    critical,
    enforce: dryRun,
    override,
    reason: late?.opening?.reason,
    retryAfterMs,
    limit,
    window,
    keys,
  });
}
