// The recipe of docs/guides/http.md for a client that disconnects.
import { Controller, createParamDecorator, Get, HttpException, Query } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { expect, test, vi } from 'vitest';
import { serve } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';

const ClientSignal = createParamDecorator((_, context) => {
  const reply = context.switchToHttp().getResponse();
  const response = reply.raw ?? reply;
  const client = new AbortController();
  const abort = () => client.abort(new HttpException('The client has left', 499));
  if (response.closed) abort();
  else response.on('close', () => response.writableFinished || abort());
  return client.signal;
});

test.each([
  ['Express', () => undefined],
  ['Fastify', () => new FastifyAdapter()],
])('on %s, no quota is spent on a client that left while it waited', async (_, adapter) => {
  const sent: string[] = [];
  const signals: AbortSignal[] = [];

  @Controller()
  class Search {
    @Get()
    @CircuitBreaker('search', {
      maxWait: '2h',
      signal: (_query, signal) => (signals.push(signal), signal),
    })
    async find(@Query('q') query: string, @ClientSignal() _signal: AbortSignal) {
      sent.push(query);
      return query;
    }
  }
  const { url, registry, logs } = await serve(
    { circuits: { search: { rateLimit: { limit: 1, per: '1h' } } } },
    { controllers: [Search] },
    { adapter: adapter() },
  );
  const circuit = registry.get('search');
  const waiting = (count) =>
    vi.waitFor(() => expect(circuit.snapshot().waiting?.calls ?? 0).toBe(count), 30_000);
  const ask = async (query, signal?) => (await fetch(`${url}?q=${query}`, { signal })).text();

  await ask('first');
  const client = new AbortController();
  const left = outcomeOf(ask('left', client.signal));
  await waiting(1);
  client.abort();
  await left;
  await waiting(0);
  circuit.configure({ rateLimit: { limit: 2, per: '1h' } });

  expect(await ask('last')).toBe('last');
  expect(sent).toEqual(['first', 'last']);
  expect(signals.map(({ aborted }) => aborted)).toEqual([false, true, false]);
  expect(circuit.snapshot().totals.failures).toBe(0);
  expect(logs.filter((line) => !line.startsWith('log:'))).toEqual([]);
});
