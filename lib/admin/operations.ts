import {
  BadRequestException,
  ConflictException,
  ForbiddenException,
  type HttpException,
  NotFoundException,
} from '@nestjs/common';
import * as v from 'valibot';
import { MAX_REASON_LENGTH } from '../options/schema.js';
import { fields, parse, text } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import type { Partition } from '../circuits/partition.js';
import { historySchema } from '../events/history.js';
import { shownKeyText } from '../circuits/key.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { defaultInstance, MANUAL_ACTIONS } from '../circuits/store.js';

const MAX_KEYS_SHOWN = 1000;

const actionSchema = v.picklist(MANUAL_ACTIONS, `one of ${MANUAL_ACTIONS.join(', ')}`);

const changeSchema = fields({
  reason: v.optional(text(0, MAX_REASON_LENGTH)),
  key: v.optional(v.union([v.string(), v.number()], 'a text or a number')),
});

/** Turns the error of a check into an HTTP answer with the same words. */
function orAnswer<T>(Answer: new (message: string) => HttpException, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw new Answer((error as Error).message);
  }
}

/** A snapshot, with the settings that an operator needs to read it. */
function describe(circuit: NamedCircuit, partition?: Partition): object {
  const { critical, enforce, bulkhead } = circuit.settings;
  const snapshot = circuit.snapshot(partition);
  const limits = bulkhead && { maxConcurrent: bulkhead.maxConcurrent, maxQueue: bulkhead.maxQueue };
  const load = limits ? { ...snapshot.bulkhead, ...limits } : undefined;
  return { ...snapshot, critical, enforce, bulkhead: load };
}

/** What the admin routes do and answer. */
export class Operations {
  constructor(
    private readonly catalog: Catalog,
    private readonly readOnly: boolean,
  ) {}

  list(): object {
    const { circuits, store } = this.catalog;
    return {
      instance: store?.instance ?? defaultInstance(),
      store: store?.status,
      readOnly: this.readOnly,
      circuits: [...circuits.values()].map((circuit) => describe(circuit)),
    };
  }

  show(name: string): object {
    const circuit = this.find(name);
    const open = circuit
      .partitions()
      .filter((partition) => partition !== circuit.root && !partition.breaker.closed);
    const openKeys = open.slice(0, MAX_KEYS_SHOWN).map((partition) => circuit.snapshot(partition));
    return { circuit: describe(circuit), openKeys };
  }

  async history(query: unknown): Promise<object> {
    const checked = orAnswer(BadRequestException, () => parse(historySchema, query, 'The query'));
    return { history: await this.catalog.history.read(checked) };
  }

  async act(name: string, wanted: string, body: unknown): Promise<object> {
    if (this.readOnly) throw new ForbiddenException('These routes are read-only.');
    const circuit = this.find(name);
    const action = orAnswer(NotFoundException, () =>
      parse(actionSchema, wanted, 'The path', 'the action'),
    );
    // A missing body is refused too: it may be one that no parser has read, with a key in it.
    const change = orAnswer(BadRequestException, () =>
      parse(changeSchema, body, 'The request', 'the body'),
    );
    const key = shownKeyText(change.key);
    if (action === 'trip' && circuit.partition(key).breaker.override) {
      throw new ConflictException('The circuit is forced, so it cannot trip. Reset it first.');
    }
    orAnswer(ConflictException, () => circuit.obey(key, { action, reason: change.reason }));

    const result = describe(circuit, circuit.partition(key));
    return { circuit: result, synced: await this.catalog.store?.synced() };
  }

  private find(name: string): NamedCircuit {
    return orAnswer(NotFoundException, () => this.catalog.get(name));
  }
}
