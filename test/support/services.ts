import { Injectable } from '@nestjs/common';
import { boot, useFakeTime } from './app.js';

/** An instance of `Service` in an app of its own, in fake time. */
export async function serviceOf(Service, options = {}) {
  useFakeTime();
  Injectable()(Service);
  const { app, registry, logs } = await boot(options, { providers: [Service] });
  logs.length = 0;
  return { service: app.get<any>(Service), registry, logs, app };
}

export const totalsOf = (circuit) => circuit.snapshot().totals;

export const deadline = (ms) => {
  const caller = new AbortController();
  setTimeout(() => caller.abort(new DOMException('late', 'TimeoutError')), ms);
  return caller.signal;
};

/** Reads a stream to its end, and returns its items and then its error, if any. */
export async function drain(stream) {
  const heard: any[] = [];
  try {
    for await (const item of stream) heard.push(item);
  } catch (error) {
    heard.push({ error });
  }
  return heard;
}

export async function collectGarbage() {
  const { setFlagsFromString } = await import('node:v8');
  const { runInNewContext } = await import('node:vm');
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
}
