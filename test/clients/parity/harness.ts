import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { expect } from 'vitest';
import { deferred, outcomeOf } from '../../support/calls.js';
import { upstream } from '../../support/upstream.js';
import { circuitWith } from '../support.js';

export const MODES = ['plain', 'queued', 'retried', 'hedged', 'refused'] as const;

/** One request, which is made once with the bare client and once with the protected one. */
export interface Case {
  send(client: any, url: string, tools: Tools): Promise<unknown>;
  /** No retry or hedge is allowed, for its method or its body. */
  once?: boolean;
  /** It fails through the caller's doing. How much of it the host sees is a matter of timing. */
  broken?: boolean;
}

interface Tools {
  /** A stream of a file, which must be closed in the end. */
  file(path?: string): any;
  /** Resolves when the host has the request's headers. */
  arrived: Promise<void>;
}

const withoutBoundary = (text) =>
  text.replaceAll(/-*(formdata-undici-|axios-\S+-boundary-|-{20})[\w-]+/g, '');

/** A host that records what it gets. `/hang` never answers, and `/307` redirects. */
async function recorder() {
  const state = { received: [] as any[], first: '', arrived: deferred(), active: 0 };
  let slow;
  const { url } = await upstream(async (request, response) => {
    state.active++;
    response.on('close', () => state.active--);
    state.arrived.resolve();
    const { received } = state;
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const { method, url, rawHeaders } = request;
    const sent = [method, url, ...rawHeaders, body.toString('latin1')].map(withoutBoundary);
    if (received.push(sent) === 1 && state.first) {
      slow = response;
      return state.first === 'fails' && response.writeHead(503).end();
    }
    const [, status] = url.split(/[/?]/);
    if (status === 'hang') return;
    // A hedge that is told no waits for the first attempt, so that one has to end.
    if (state.first === 'hangs' && +status >= 300) slow.destroy();
    response.sendDate = false;
    response.writeHead(+status || 200, { location: '/200', 'set-cookie': ['a=1', 'b=2'] });
    if (status === 'endless') response.write('[');
    else response.end('{"answer":"é"}');
  });
  return { url, state };
}

const POLICIES = {
  queued: { bulkhead: { maxConcurrent: 1, maxQueue: 10 } },
  retried: { retry: { delay: 1 }, retryBudget: false },
  hedged: { retryBudget: false },
};

/**
 * Compares what the host and the caller get with and without the circuit.
 * `summarize` turns a response or an error into plain data.
 */
export async function expectParity(
  mode,
  { send, once, broken }: Case,
  { bare, protect, summarize },
) {
  const [{ circuit }, { url, state }] = [await circuitWith(POLICIES[mode]), await recorder()];
  const target = circuit.forKey(url);
  const files: any[] = [];

  async function run(client, meanwhile = async (_call) => {}) {
    Object.assign(state, { received: [], arrived: deferred() });
    function file(path = import.meta.filename) {
      files.push(createReadStream(path));
      // Bare fetch may start to listen too late for a missing file.
      return client === bare ? files.at(-1).on('error', () => {}) : files.at(-1);
    }
    const call = outcomeOf(send(client, url, { file, arrived: state.arrived.promise }));
    await meanwhile(call);
    const answer = await call;
    return { answer, got: await summarize(answer), received: state.received };
  }

  const expected = await run(bare);
  for (const file of files.splice(0)) file.destroy();
  const repeats = !once && !broken && (mode === 'retried' || mode === 'hedged');
  if (repeats) state.first = mode === 'retried' ? 'fails' : 'hangs';
  if (mode === 'refused') target.trip();
  const slot = deferred();
  if (mode === 'queued') void target.execute(() => slot.promise).catch(() => {});

  const hedge = mode === 'hedged' && { delay: 10 };
  const actual = await run(protect(circuit, { hedge }), async () => {
    if (mode !== 'queued') return;
    // Long enough for a stream to open, fail or start flowing.
    await buffer(createReadStream(import.meta.filename));
    slot.reject(new DOMException('The slot is free', 'AbortError'));
  });

  if (mode === 'refused' && (!broken || actual.answer?.code === 'CIRCUIT_OPEN')) {
    expect(actual).toMatchObject({ answer: { code: 'CIRCUIT_OPEN' }, received: [] });
  } else {
    expect(actual.got).toEqual(expected.got);
  }
  if (broken) {
    expect(expected.answer).toSatisfy((answer) => answer instanceof Error || answer === 'left');
    for (const each of [circuit, target]) expect(each.snapshot().totals.failures).toBe(0);
    if (!hedge) expect(actual.received.length).toBeLessThanOrEqual(1);
  } else if (mode !== 'refused') {
    const [first] = expected.received;
    const wanted = repeats ? [first, ...expected.received] : expected.received;
    // On a busy machine, a redirect of the losing attempt may come first.
    if (hedge && repeats)
      expect(new Set(actual.received.map(String))).toEqual(new Set(wanted.map(String)));
    else expect(actual.received).toEqual(wanted);
    expect(first).toBeDefined();
  }
  const leftBehind = () => [state.active, files.filter((file) => !file.destroyed).length];
  await expect.poll(leftBehind, { interval: 5, timeout: 10_000 }).toEqual([0, 0]);
}

/** Makes the call, then changes what it was given, as a loop that reuses an object does. */
export function changing(value, call, change) {
  const promise = call(value);
  change(value);
  return promise;
}

export function form(Class: any = FormData) {
  const data = new Class();
  data.append('name', 'é');
  data.append('name', 'again');
  data.append('file', new Blob(['text'], { type: 'text/csv' }), 'a.csv');
  return data;
}

export async function* chunks(error?) {
  yield Buffer.from('one');
  await new Promise((resolve) => setImmediate(resolve));
  if (error) throw error;
  yield Buffer.from('two');
}

/** What a server's request fails with when its sender goes away. */
export const dropped = () => Object.assign(new Error('aborted'), { code: 'ECONNRESET' });

/** A signal that aborts once `moment` has come. */
export function abortAt(moment, reason?) {
  const controller = new AbortController();
  void Promise.resolve(moment).then(() => controller.abort(reason));
  return controller.signal;
}

/** The same, as a polyfill makes it. */
export function polyfilledAbortAt(moment) {
  const signal = Object.assign(new EventTarget(), { aborted: false, reason: new Error('left') });
  void moment.then(() =>
    Object.assign(signal, { aborted: true }).dispatchEvent(new Event('abort')),
  );
  return signal;
}

export const casesOf = (cases, more = {}): Record<string, Case> =>
  Object.fromEntries(Object.entries(cases).map(([name, send]) => [name, { send, ...more }]));
