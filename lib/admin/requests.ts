import { BadRequestException, NotFoundException, type Type } from '@nestjs/common';
import * as v from 'valibot';
import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { fields, flag, parse, type Schema, whole } from '../options/values.js';

const MAX_PAGE = 1000;
const MAX_CHARTS = 200;

/** What Express and Fastify have in common. */
export interface Request {
  readonly params: { readonly name: string; readonly action: string };
  readonly query: Record<string, unknown>;
  readonly headers: { readonly 'content-type'?: string };
  readonly body: unknown;
}

/** Turns the error of a check into an HTTP answer with the same words. */
export function orHttpError<T>(HttpError: Type<Error>, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw new HttpError((error as Error).message);
  }
}

export const findCircuit = (catalog: Catalog, name: string): NamedCircuit =>
  orHttpError(NotFoundException, () => catalog.get(name));

export const readQuery = <T>(schema: Schema<T>, query: object): T =>
  orHttpError(BadRequestException, () => parse(schema, { ...query }, 'The query'));

const paging = {
  instance: v.optional(v.string('a text')),
  search: v.optional(v.string('a text'), ''),
  offset: v.optional(whole(0), 0),
  limit: v.optional(whole(1, MAX_PAGE), MAX_PAGE),
};

const records = { circuit: v.optional(v.string('a text')), ...paging };

/** A browser may know a locale or a time zone that Node does not. `use` throws for those. */
function known(use: (name: string) => unknown, otherwise: string): Schema<string> {
  function isKnown(name: unknown): boolean {
    try {
      return typeof name === 'string' && Boolean(use(name));
    } catch {
      return false;
    }
  }
  return v.fallback(v.custom<string>(isKnown), otherwise);
}

const NAMES = `a JSON list of up to ${MAX_CHARTS} names`;
const names = v.pipe(v.array(v.string('a name'), NAMES), v.maxLength(MAX_CHARTS, NAMES));

/** The parameters of each route. */
export const QUERIES = {
  list: v.object({
    search: paging.search,
    charts: v.optional(v.pipe(v.string(NAMES), v.parseJson(undefined, NAMES), names)),
  }),
  circuit: v.object({ limit: v.optional(whole(0, MAX_PAGE), MAX_PAGE) }),
  timeline: v.object({ minutes: v.optional(whole(1, 60), 60) }),
  keys: fields(paging),
  overrides: fields(records),
  history: fields({
    ...records,
    fold: v.optional(flag(), false),
    rows: v.optional(flag(), false),
    locale: known((locale) => new Intl.Locale(locale), 'en-GB'),
    timeZone: known((timeZone) => new Intl.DateTimeFormat('en', { timeZone }), 'UTC'),
  }),
};

/** The items that the query asks for, and how many match its search, in any letter case. */
export function pageOf<Item>(
  items: readonly Item[],
  { search, offset, limit }: v.InferOutput<typeof QUERIES.keys>,
  textsOf: (item: Item) => (string | undefined)[],
): { total: number; page: Item[] } {
  // A time may hold a space that no keyboard has.
  const plain = (text = ''): string => text.replaceAll(/\s+/g, ' ').toLowerCase();
  const wanted = plain(search).trim();
  const matching = wanted
    ? items.filter((item) => textsOf(item).some((text) => plain(text).includes(wanted)))
    : items;
  return { total: matching.length, page: matching.slice(offset, offset + limit) };
}
