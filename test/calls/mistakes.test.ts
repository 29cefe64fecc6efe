import { Readable } from 'node:stream';
import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { boom, circuitWith, fail, outcomeOf, sleep, timed } from '../support/calls.js';
import { serviceOf, totalsOf } from '../support/services.js';

test('a classifier that gives no outcome leaves the decision to the default', async () => {
  const { circuit } = await circuitWith({ classifyError: () => true });
  await fail(circuit);
  expect(totalsOf(circuit).failures).toBe(1);
});

describe('a mistake is named, with what to do', () => {
  test.each([
    [{ rateLimit: [] }, 'a list of 1 to 8 windows'],
    [{ retry: 'often' }, 'or an object'],
  ])('in %j', async (options, hint) => {
    const { circuit } = await circuitWith();
    expect(() => circuit.configure(options)).toThrow(hint);
  });

  test('in a fallback that is neither a name nor a function', async () => {
    async function bootWith(fallback) {
      class Service {
        @CircuitBreaker('dep', { fallback })
        async call(): Promise<void> {}
      }
      await serviceOf(Service);
    }
    await expect(bootWith(5)).rejects.toThrow("a method's name or a function");
  });

  test('in a cooperative hedge', async () => {
    const { circuit } = await circuitWith({ cooperative: true });
    const call = circuit.execute(() => 'ok', { hedge: { delay: 10 } });
    await expect(call).rejects.toThrow('while other attempts are still running');
  });

  test('in a cost function, whose error is the cause', async () => {
    class Service {
      @CircuitBreaker('dep', { cost: () => JSON.parse('{') })
      async call(): Promise<void> {}
    }
    const { service } = await serviceOf(Service);
    expect((await outcomeOf(service.call())).cause).toBeInstanceOf(SyntaxError);
  });

  test.each([
    ['retried', { retry: true }],
    ['hedged', { hedge: { delay: 10 } }],
  ])('in a stream among the arguments, so that a call is not %s', async (what, options) => {
    @Injectable()
    class Service {
      @CircuitBreaker('dep', options)
      async upload(body): Promise<void> {
        body.read();
        await sleep(50);
        throw boom;
      }
    }
    const { service, logs } = await serviceOf(Service);
    await timed(service.upload(Readable.from(['text'])));
    expect(logs).toContainEqual(expect.stringMatching(`not ${what}.*Pass a buffer`));
  });
});
