import { All, Controller, Delete, Get, Patch, Post, Put } from '@nestjs/common';
import { Mutation, Query } from '@nestjs/graphql';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { expect, test, vi } from 'vitest';
import { serve } from '../support/app.js';
import { boom, timed } from '../support/calls.js';
import { serviceOf } from '../support/services.js';

const retry = { attempts: 3, delay: 1 };

test.each([
  ['POST', 1, Post],
  ['PATCH', 1, Patch],
  ['POST', 1, All],
  ['GET', 3, Get],
  ['PUT', 3, Put],
  ['DELETE', 3, Delete],
])('a handler that inherits retry runs a %s %i times', async (method, runs, Route) => {
  const work = vi.fn().mockRejectedValue(boom);
  @Controller()
  class Routes {
    @Route('above') @CircuitBreaker('by defaults') async above() {
      return work();
    }
    @CircuitBreaker('by circuit') @Route('below') async below() {
      return work();
    }
    @Route('own') @CircuitBreaker('own', { retry }) async own() {
      return work();
    }
  }
  const options = { defaults: { retry }, circuits: { 'by circuit': { retry } } };
  const { url, logs } = await serve(options, { controllers: [Routes] });
  expect(logs.filter((line) => line.startsWith('warn'))).toEqual([]);
  const counts: number[] = [];
  for (const path of ['above', 'below', 'own']) {
    await fetch(`${url}/${path}`, { method });
    counts.push(work.mock.calls.length);
    work.mockClear();
  }
  expect(counts).toEqual([runs, runs, 3]);
});

test.each([
  ['mutation', 1, Mutation],
  ['query', 3, Query],
])('a resolver that inherits retry runs a %s %i times', async (_, runs, Operation: any) => {
  const work = vi.fn().mockRejectedValue(boom);
  class Orders {
    @Operation('order') @CircuitBreaker('dep') async order() {
      return work();
    }
  }
  const { service } = await serviceOf(Orders, { defaults: { retry } });
  await timed(service.order());
  expect(work).toHaveBeenCalledTimes(runs);
});
