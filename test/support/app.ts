import { Logger } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { onTestFinished, vi } from 'vitest';

/** Collects what Nest's logger is given, as `level: message`. */
export function captureLogs() {
  const lines: string[] = [];
  const at = (level) => (message, context) => {
    if (context === 'CircuitBreaker' || level !== 'log') lines.push(`${level}: ${message}`);
  };
  const logger = { log: at('log'), warn: at('warn'), error: at('error') };
  Logger.overrideLogger(logger);
  return { lines, logger };
}

export async function compile(options = {}, metadata: any = {}) {
  const { lines: logs, logger } = captureLogs();
  const imports = [CircuitBreakerModule.forRoot(options), ...(metadata.imports ?? [])];
  const module = await Test.createTestingModule({ ...metadata, imports })
    .setLogger(logger)
    .compile();
  return { module, logs, registry: module.get(CircuitBreakerRegistry) };
}

/** An app without a server, closed when the test ends. */
export async function boot(options = {}, metadata = {}) {
  const { module, logs, registry } = await compile(options, metadata);
  const app = await module.init();
  onTestFinished(() => app.close());
  return { app, logs, registry };
}

/**
 * An app in real time that does not watch its event loop, since it starts under fake timers. One
 * that watches ignores a client's short timeout whenever a busy machine has held the process up.
 */
export async function bootBlindToStalls(options = {}) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  try {
    return await boot(options);
  } finally {
    vi.useRealTimers();
  }
}

/** An app on a free loopback port. */
export async function serve(options, metadata, { adapter, prepare }: any = {}) {
  const { module, logs, registry } = await compile(options, metadata);
  const settings = { forceCloseConnections: true };
  const app = adapter
    ? module.createNestApplication(adapter, settings)
    : module.createNestApplication(settings);
  await prepare?.(app);
  await app.listen(0, '127.0.0.1');
  onTestFinished(() => app.close());
  return { app, logs, registry, url: await app.getUrl() };
}

export function useFakeTime() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
}

export const tick = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
