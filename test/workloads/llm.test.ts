import { Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import OpenAI from 'openai';
import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { drain, totalsOf } from '../support/services.js';
import { upstream } from '../support/upstream.js';

const say = (response, content, then?) => {
  if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.write(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`, then);
};
const answers =
  (...words) =>
  (response) => {
    for (const word of words) say(response, word);
    response.end('data: [DONE]\n\n');
  };

async function provider(behave) {
  const server = await upstream((_, response) => behave(response));
  const client = new OpenAI({ apiKey: 'dummy', baseURL: server.url, maxRetries: 0 });
  const open = (signal) =>
    client.chat.completions.create({ model: 'any', messages: [], stream: true }, { signal });
  return { ...server, open };
}

async function assistant(behave) {
  const [first, second] = [await provider(behave), await provider(answers('from', 'second'))];
  @Injectable()
  class Assistant {
    @CircuitBreaker('llm', {
      failureThreshold: 10,
      timeout: '1s',
      idleTimeout: 500,
      bulkhead: { maxConcurrent: 1 },
      fallback: 'viaOther',
    })
    async *chat(): AsyncGenerator<string> {
      for await (const chunk of await first.open(currentSignal())) {
        const text = chunk.choices[0]?.delta.content;
        if (text) yield text;
      }
    }

    async *viaOther(): AsyncGenerator<string> {
      for await (const chunk of await second.open(undefined)) yield chunk.choices[0].delta.content!;
    }
  }
  const { app, registry } = await boot({}, { providers: [Assistant] });
  return { first, service: app.get(Assistant), circuit: registry.get('llm') };
}

test.each([
  ['is well', answers('a', 'b'), ['a', 'b'], 0, 0],
  ['is slow to start', () => {}, ['from', 'second'], 1, 1],
  ['sends headers and no more', (response) => response.flushHeaders(), ['from', 'second'], 1, 1],
  ['sends a chunk without text', (response) => say(response, ''), ['from', 'second'], 1, 1],
  ['answers 500', (response) => response.writeHead(500).end(), ['from', 'second'], 1, 0],
  ['answers 400', (response) => response.writeHead(400).end(), [{ error: { status: 400 } }], 0, 0],
  [
    'dies part-way',
    (response) => say(response, 'a', () => setTimeout(() => response.destroy(), 200)),
    ['a', { error: expect.any(Error) }],
    1,
    1,
  ],
  ['stalls', (response) => say(response, 'a'), ['a', { error: { code: 'TIMEOUT' } }], 1, 1],
])('a chat with a provider that %s', async (_, behave, heard, failures, cutOff) => {
  const { first, service, circuit } = await assistant(behave);
  expect(await drain(service.chat())).toMatchObject(heard);
  expect(totalsOf(circuit)).toMatchObject({ failures, successes: 1 - failures });
  await expect
    .poll(() => [circuit.snapshot().bulkhead?.active, first.seen.cutOff])
    .toEqual([0, cutOff]);
});

test('ten 500s open the circuit, after which the first provider is left alone', async () => {
  const { first, service } = await assistant((response) => response.writeHead(500).end());
  for (let i = 0; i < 11; i++) expect(await drain(service.chat())).toEqual(['from', 'second']);
  expect(first.seen.requests).toBe(10);
});

test("a reader who leaves circuit.stream closes the provider's socket", async () => {
  const { first, circuit } = await assistant((response) => say(response, 'a'));
  for await (const chunk of circuit.stream(({ signal }) => first.open(signal))) {
    expect(chunk.choices[0].delta.content).toBe('a');
    break;
  }
  await expect.poll(() => first.seen.cutOff).toBe(1);
  expect(circuit.snapshot()).toMatchObject({ totals: { successes: 1 }, bulkhead: { active: 0 } });
});
