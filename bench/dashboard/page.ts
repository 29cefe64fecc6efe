import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { whole } from '../report.js';

const WATCH_SECONDS = 20;
const OFFLINE = ['quic', 'background-networking', 'component-update', 'sync'];

/** The server's share includes this process's talk with the browser. */
export async function measurePage(url: string): Promise<string[]> {
  const browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: OFFLINE.map((what) => `--disable-${what}`),
  });
  const page = await browser.newPage();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  async function busySeconds(): Promise<number> {
    const { metrics } = await devtools.send('Performance.getMetrics');
    return metrics.find(({ name }) => name === 'TaskDuration')!.value;
  }

  const start = performance.now();
  await page.goto(url);
  await page.locator('path.successes[d^=M]').first().waitFor();
  const drawnAfter = performance.now() - start;

  let bytes = 0;
  page.on('response', (response) => (bytes += Number(response.headers()['content-length'] ?? 0)));
  const [browserBefore, serverBefore] = [await busySeconds(), process.cpuUsage()];
  await sleep(WATCH_SECONDS * 1000);
  const { user, system } = process.cpuUsage(serverBefore);
  const costs = [
    bytes / 1000,
    (user + system) / 1000,
    ((await busySeconds()) - browserBefore) * 1000,
  ];
  await browser.close();
  return [drawnAfter, ...costs.map((cost) => cost / WATCH_SECONDS)].map(whole);
}
