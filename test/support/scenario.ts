// Random sequences of calls, and a player that writes down all that a user could see of them.
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { defer, lastValueFrom } from 'rxjs';
import { sleep } from './calls.js';
import { deadline } from './services.js';

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const rarely = (arbitrary) => fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, arbitrary);
const retry = fc.constant({ attempts: 2, delay: 7, jitter: false });

/** The longest stands for a hang, which ends long after any timeout. */
const DURATIONS = [3, 3, 21, 130, 900];

const circuitOptions = fc.oneof(
  fc.constant({}),
  fc.constant({ adaptive: true }),
  fc.constant({ timeout: 60 }),
  some({
    adaptive: fc.constant(true),
    timeout: fc.constantFrom(60, 400),
    failureThreshold: fc.constantFrom(2, 5),
    openDuration: fc.constantFrom(40, 300),
    slowCallDuration: fc.constant(100),
    minimumCalls: fc.constant(4),
    retry,
  }),
);

const callOptions = fc.oneof(
  { weight: 2, arbitrary: fc.constant({}) },
  some({
    timeout: fc.constantFrom(60, 400),
    retry,
    hedge: fc.constant({ delay: 15 }),
    maxWait: fc.constant(200),
    fallback: fc.constant(() => 'spare'),
  }),
);

const callPlan = (depth) =>
  fc.record({
    shape: fc.constantFrom('promise', 'promise', 'promise', 'observable', 'stream', 'halfRead'),
    takes: fc.constantFrom(...DURATIONS),
    ends: fc.constantFrom(...Object.keys(ENDINGS), 'value', 'value'),
    options: callOptions,
    deadlineMs: rarely(fc.constantFrom(45, 250)),
    nested: depth > 0 ? rarely(callPlan(depth - 1)) : fc.constant(undefined),
  });

const httpError = (status, fields = {}) =>
  Object.assign(new Error(`HTTP ${status}`), { status, ...fields });

const ENDINGS = {
  value: () => 'ok',
  error: () => Promise.reject(new Error('boom')),
  notFound: () => Promise.reject(httpError(404)),
  throttled: () => Promise.reject(httpError(429)),
  clientTimeout: () => Promise.reject(new DOMException('late', 'TimeoutError')),
  failedResponse: () => new Response('', { status: 503 }),
  /** As axios rejects with `responseType: 'stream'`. */
  streamedError(bodies) {
    const data = new Readable({ read() {} });
    bodies.push(data);
    const response = { status: 500, statusText: '', headers: {}, config: {}, data };
    return Promise.reject(httpError(500, { response }));
  },
};

export const scenarios = fc.record({
  options: circuitOptions,
  /** Healthy calls that come first, since a circuit with a long good record must act the same. */
  warmUp: fc.constantFrom(0, 30, 1100),
  steps: fc.array(
    fc.record({
      call: callPlan(2),
      copies: fc.constantFrom(1, 1, 3, 12),
      pause: fc.constantFrom(0, 5, 50, 650),
      stall: rarely(fc.constantFrom(240, 700)),
    }),
    { minLength: 1, maxLength: 8, size: 'max' },
  ),
});

const items = (work) =>
  async function* () {
    yield await work();
    yield await sleep(4, 'last');
  };

const SHAPES = {
  promise: (circuit, work, options) => circuit.execute(work, options),
  observable: (circuit, work, options) =>
    lastValueFrom(circuit.execute$(() => defer(work), options)),
  async stream(circuit, work, options) {
    const read: string[] = [];
    for await (const item of circuit.stream(items(work), options)) read.push(describe(item));
    return read.join();
  },
  async halfRead(circuit, work, options) {
    const stream = circuit.stream(items(work), options);
    const { value } = await stream.next();
    await stream.return();
    return value;
  },
};

const describe = (outcome) => String(outcome?.status ?? outcome?.name ?? outcome);

export class Player {
  /** For each call: when its attempts started, and how and when it ended. */
  private readonly calls: Record<string, { attempts: number[]; ended?: string }> = {};
  private readonly bodies: Record<string, Readable[]> = {};
  private readonly startedAt = performance.now();

  /** `extraOptions` gives the options that every call has, unless it has its own. */
  constructor(
    readonly circuit,
    private readonly extraOptions = () => ({}),
  ) {}

  async warmUp(count) {
    for (let i = 0; i < count; i++) await this.circuit.execute(() => 'ok', this.extraOptions());
  }

  async call(id, { shape, takes, ends, options, deadlineMs, nested }) {
    const record: any = (this.calls[id] = { attempts: [] });
    const work = async () => {
      const attempt = `${id} attempt ${record.attempts.push(this.elapsed)}`;
      await sleep(takes);
      if (nested) await this.call(`${attempt} nested`, nested);
      return ENDINGS[ends]((this.bodies[attempt] = []));
    };
    const signal = deadlineMs && { signal: deadline(deadlineMs) };
    const call = SHAPES[shape](this.circuit, work, {
      ...this.extraOptions(),
      ...options,
      ...signal,
    });
    const end = (how) => (outcome) =>
      (record.ended = `${how} ${describe(outcome)} at ${this.elapsed}`);
    call.then(end('returned'), end('threw'));
    return call;
  }

  transcript() {
    const { state, window, totals } = this.circuit.snapshot();
    const openBodies = Object.keys(this.bodies).filter((attempt) =>
      this.bodies[attempt].some((body) => !body.destroyed),
    );
    return { calls: this.calls, openBodies: openBodies.toSorted(), state, window, totals };
  }

  private get elapsed() {
    return performance.now() - this.startedAt;
  }
}
