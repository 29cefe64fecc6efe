import {
  BadRequestException,
  ConflictException,
  ForbiddenException,
  NotFoundException,
} from '@nestjs/common';
import * as v from 'valibot';
import { faultSchema, type FaultSettings, MAX_REASON_LENGTH } from '../settings/schema.js';
import { exactFields, parse, type Schema, text } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import { shorten } from '../events/failure-summary.js';
import { shownKeyText } from '../circuits/key.js';
import { injectFault, probeNow } from '../circuits/local-actions.js';
import { MANUAL_ACTIONS } from '../circuits/manual-control.js';
import { describe } from './describe.js';
import { effectOf } from './effect.js';
import { findCircuit, orHttpError, type Request } from './requests.js';

export type Actor = (request: unknown) => string | undefined;

const ACTIONS = [...MANUAL_ACTIONS, 'probe-now', 'inject'] as const;

const actionSchema = v.picklist(ACTIONS, `one of ${ACTIONS.join(', ')}`);

const changeFields = {
  reason: v.optional(
    v.pipe(
      text(0, MAX_REASON_LENGTH),
      v.check((reason) => !/^\s+$/.test(reason), 'more than spaces'),
      v.trim(),
    ),
  ),
  key: v.optional(v.union([v.string(), v.number()], 'a text or a number')),
};

const changeSchema = exactFields(changeFields);
const injectSchema = exactFields({ ...changeFields, fault: faultSchema });

type Change = v.InferOutput<typeof changeSchema> & { fault?: FaultSettings };

/** A missing body is refused too: it may be one that no parser has read, with a key in it. */
const readBody = <T>(schema: Schema<T>, body: unknown): T =>
  orHttpError(BadRequestException, () => parse(schema, body, 'The request', 'the body'));

/** What the routes that change a circuit do and answer. */
export class Operations {
  constructor(
    private readonly catalog: Catalog,
    private readonly settings: { readonly readOnly: boolean; readonly actor?: Actor },
  ) {}

  get permissions(): object {
    return { readOnly: this.settings.readOnly, allowFaults: this.catalog.allowFaults };
  }

  async act(request: Request): Promise<object> {
    if (this.settings.readOnly) throw new ForbiddenException('These routes are read-only.');
    const circuit = findCircuit(this.catalog, request.params.name);
    const action = orHttpError(NotFoundException, () =>
      parse(actionSchema, request.params.action, 'The path', 'the action'),
    );
    const change: Change = readBody(
      action === 'inject' ? injectSchema : changeSchema,
      request.body,
    );
    const key = shownKeyText(change.key);
    const by = { reason: change.reason, actor: this.actorOf(request) };
    const effect = effectOf(
      circuit,
      key,
      action === 'inject' && !change.fault ? 'end-fault' : action,
    );
    const answer = (): object => ({ circuit: describe(circuit, circuit.peek(key)), ...effect });
    if (action === 'probe-now') {
      probeNow(circuit, key, by);
    } else if (action === 'inject') {
      const Refusal = this.catalog.allowFaults ? ConflictException : ForbiddenException;
      orHttpError(Refusal, () => injectFault(circuit, key, change.fault!, by));
    } else {
      if (action === 'trip' && circuit.partition(key).breaker.override) {
        throw new ConflictException('The circuit is forced, so it cannot trip. Reset it first.');
      }
      orHttpError(ConflictException, () => circuit.obey(key, { action, ...by }));
      // A store passes these on to the fleet.
      return { ...answer(), synced: await this.catalog.store?.synced() };
    }
    return answer();
  }

  /** A mistake in `actor` must not keep an action from being taken. */
  private actorOf(request: unknown): string | undefined {
    return this.catalog.bus.safely("The admin module's actor", () => {
      const actor: unknown = this.settings.actor?.(request) ?? '';
      if (typeof actor === 'object') throw new TypeError('It must return a string, or nothing');
      return shorten(actor) || undefined;
    });
  }
}
