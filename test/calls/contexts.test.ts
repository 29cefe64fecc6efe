// Sockets, timers and pools keep the async context of the call in which they were made.
import { AsyncResource } from 'node:async_hooks';
import { getEventListeners, once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { describe, expect, onTestFinished, test } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, circuitWith, deferred, never, outcomeOf, sleep } from '../support/calls.js';
import { collectGarbage } from '../support/services.js';

/** Runs a step in the present context, as the callback of a pooled connection would. */
const keepContext = () => AsyncResource.bind((step) => step());

test('a call from a context that has outlived its own call is not spared as nested', async () => {
  const { circuit } = await circuitWith();
  const inEndedCall = await circuit.execute(keepContext);
  let inRunningCall;
  void circuit.execute(() => ((inRunningCall = keepContext()), never()));
  for (let call = 0; call < 600 && circuit.state === 'closed'; call++) {
    void outcomeOf(circuit.execute(call < 100 ? () => sleep(10) : never));
    await tick(20);
  }
  // It takes the probe's place, if one is due.
  begin(circuit);

  expect(inEndedCall(() => begin(circuit)).started).toBe(false);
  expect(inRunningCall(() => begin(circuit)).started).toBe(true);
});

test.each([{}, { timeout: '10s' }])(
  "with %j, a socket's later calls are not cancelled with the caller who opened it",
  async (dep) => {
    const server = createServer((socket) => socket.pipe(socket)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const circuit = (await boot({ circuits: { dep } })).registry.get('dep');
    const caller = new AbortController();
    const { port } = server.address() as any;
    const socket = await circuit.execute(() => connect(port, '127.0.0.1'), {
      signal: caller.signal,
    });
    onTestFinished(() => void (socket.destroy(), server.close()));

    const heard = deferred();
    socket.on('data', () => heard.resolve({ signal: currentSignal(), call: begin(circuit) }));
    socket.write('ping');
    const { signal, call } = await heard.promise;
    caller.abort();

    expect([signal, call.context.signal.aborted]).toEqual([undefined, false]);
    expect(await call.succeed()).toBe('ok');
  },
);

test('an interval that a call has started outlives the timeout of that call', async () => {
  const { circuit } = await circuitWith({ timeout: 100 });
  const answers: unknown[] = [];
  const poll = async () => answers.push(await outcomeOf(circuit.execute(() => sleep(30, 'ok'))));
  await circuit.execute(() => void setInterval(poll, 80));
  await tick(300);
  expect(answers).toEqual(['ok', 'ok', 'ok']);
});

describe('a consumer that runs for good with no options', () => {
  test('has no signal, and nor have its calls', async () => {
    const { circuit } = await circuitWith();
    const signals = await circuit.execute(async () => [
      currentSignal(),
      await circuit.execute(currentSignal),
    ]);
    expect(signals).toEqual([undefined, undefined]);
  });

  test('does not gather the listeners that its calls leave behind', async () => {
    const { circuit } = await circuitWith();
    const listen = ({ signal }) => signal.addEventListener('abort', () => {});
    const listeners = await circuit.execute(async ({ signal }) => {
      for (let call = 0; call < 10; call++) await circuit.execute(listen);
      return getEventListeners(signal, 'abort');
    });
    expect(listeners).toEqual([]);
  });
});

test.each([{}, { timeout: '10s' }, { retry: { attempts: 2, delay: 0 }, maxWait: '10s' }])(
  'with %j, a context that is kept holds no argument, answer or error',
  async (options: any) => {
    const kept: unknown[] = [];
    const references: WeakRef<object>[] = [];
    const watched = (value) => (references.push(new WeakRef(value)), value);
    @Injectable()
    class Service {
      @CircuitBreaker('dep', options)
      async call(request) {
        kept.push(keepContext());
        if (request.nests) await this.call(watched({}));
        if (request.fails) throw watched(new Error('down'));
        return watched({});
      }
    }
    const service = (await boot({}, { providers: [Service] })).app.get(Service);
    const callWith = (request) => outcomeOf(service.call(watched(request))).then(() => {});
    await callWith({ nests: true });
    await callWith({ fails: true });

    // A new `WeakRef` holds its value until the present turn of the event loop has ended.
    await sleep(0);
    await collectGarbage();
    expect(kept.length).toBeGreaterThan(2);
    expect(references.map((held) => held.deref()).filter(Boolean)).toEqual([]);
  },
);
