// What is stored and sent. docs/reference/fleet-format.md describes it, and script/ is the other side.
import * as v from 'valibot';
import { MANUAL_ACTIONS } from '../circuits/manual-control.js';

export const FORMAT_VERSION = 1;

/** The most circuits, and the most actions, that Redis holds. The script has the same figure. */
export const MAX_ENTRIES = 10_000;

/**
 * How long failures still justify a vote after the wait that followed them has ended. It has to
 * outlast a heartbeat, which renews the vote. If it were longer, old failures would open healthy
 * instances.
 */
export const RECENT_MS = 5000;

export const KEYS = [
  'meta',
  'circuits',
  'ballots',
  'actions',
  'instances',
  'history',
  'users:0',
  'users:1',
  'users:2',
  'incidents',
] as const;

/** The braces put all the keys in one slot of a cluster. No name or key is ever part of one. */
export const keyOf = (
  prefix: string,
  key: (typeof KEYS)[number] | `${'last' | 'quota'}:${string}`,
): string => `${prefix}:{circuit-breaker}:v${FORMAT_VERSION}:${key}`;

export const idOf = ({ name, key }: Address): string =>
  JSON.stringify(key === undefined ? [name] : [name, key]);

/** How an operation names its circuit or key. Users' text stays JSON, which Lua never opens. */
export const targetOf = (address: Address): { id: string; root: string } => ({
  id: idOf(address),
  root: idOf({ name: address.name }),
});

export interface Address {
  readonly name: string;
  readonly key?: string | undefined;
}

export const json = <T>(schema: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, T> =>
  v.pipe(v.unknown(), v.string(), v.parseJson(), schema);

export const time = v.pipe(v.number(), v.finite());

export const addressSchema = json(
  v.pipe(
    v.strictTuple([v.string(), v.optional(v.string())]),
    v.transform(([name, key]): Address => ({ name, key })),
  ),
);

/** The script reads `at` and `action` from the start of the text, so they come first. */
export const actionSchema = json(
  v.object({
    at: time,
    action: v.picklist(MANUAL_ACTIONS),
    reason: v.optional(v.string()),
    actor: v.optional(v.string()),
    instance: v.string(),
    session: v.string(),
  }),
);

export const decisionSchema = json(
  v.object({
    generation: time,
    open: v.boolean(),
    since: time,
    deadline: time,
    /** When the first of its voters opened. */
    openedAt: v.optional(time),
    /** When the first of its voters' failures began. */
    failingSince: v.optional(time),
    reason: v.string(),
    trip: v.optional(actionSchema),
  }),
);

const entries = v.record(v.string(), v.string());

const hashes = v.object({ circuits: entries, actions: entries });

const update = {
  ...hashes.entries,
  epoch: v.string(),
  version: v.number(),
  /** The version that these changes build on. */
  previous: v.number(),
  /** The probes that have just been sent, each with its instance's wait between probes. */
  probing: v.optional(v.array(v.object({ id: v.string(), session: v.string(), wait: time }))),
  /** The ids of the circuits and keys where a probe has just succeeded. */
  succeeded: v.optional(v.array(v.string())),
};

const pageCursor = v.object({ pass: v.number(), cursor: v.string() });

export const updateSchema = json(v.object(update));

export const replySchema = json(
  v.object({
    ...update,
    time: v.pipe(v.string(), v.transform(Number)),
    size: v.number(),
    /** Why Redis takes no writes. */
    refused: v.optional(v.string()),
    /** The error of an operation that failed. The others have run. */
    failure: v.optional(v.string()),
    /** In the answer to a heartbeat. */
    actionCount: v.optional(v.number()),
    page: v.optional(v.object({ ...hashes.entries, next: v.optional(pageCursor) })),
    /** By the position of the operation, from 1. */
    results: v.record(v.string(), v.unknown()),
  }),
);

export type Action = v.InferOutput<typeof actionSchema>;
/** What the fleet has decided about one circuit or key. */
export type StoredDecision = v.InferOutput<typeof decisionSchema>;
/** Entries of the two hashes that every instance copies, by id. An empty text is one removed. */
export type Entries = v.InferOutput<typeof hashes>;
/** Where a page of the state starts. */
export type PageCursor = v.InferOutput<typeof pageCursor>;
/** What the script publishes. */
export type Update = v.InferOutput<typeof updateSchema>;
export type Reply = v.InferOutput<typeof replySchema>;
