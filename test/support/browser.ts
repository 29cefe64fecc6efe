import { createServer, request } from 'node:http';
import axe from 'axe-core';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { onPath } from './programs.js';

const OFFLINE = [
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

/**
 * Each new window would render its address bar's popups, and emulate a GPU, at more cost than a
 * test. This list of features replaces Playwright's, which turns off `PaintHolding` for input.
 */
const LEAN = [
  '--disable-gpu',
  '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding',
];

export const launchBrowser = () =>
  chromium.launch({ executablePath: onPath('chromium'), args: [...OFFLINE, ...LEAN] });

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

export const soon = (read) => expect.poll(read, { timeout: 20_000 });

/** Starts Chromium for a suite. What it returns opens the dashboard, and fails on a page's error. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  return async (url, hash = '', device = {}) => {
    const page = await browser.newPage({ locale: 'en-GB', timezoneId: 'UTC', ...device });
    const errors: Error[] = [];
    page.on('pageerror', (error) => errors.push(error));
    onTestFinished(async () => {
      await page.close();
      expect(errors).toEqual([]);
    });
    await page.goto(`${url}/ops${hash}`);
    await page.locator('body:not([data-view=loading])').waitFor();
    const text = (selector) => () => page.locator(selector).innerText();
    const card = (name) => page.getByRole('article', { name, exact: true });
    const names = () => page.locator('article h2').allTextContents();
    async function act(holder, name, reason = 'because') {
      await holder.getByRole('button', { name, exact: true }).click();
      await page.getByLabel('Reason').fill(reason);
      await page.keyboard.press('Enter');
    }
    return { page, text, card, names, act };
  };
}

export async function violations(page) {
  await page.evaluate(axe.source);
  const results: axe.AxeResults = await page.evaluate('axe.run()');
  return results.violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html)}`);
}

/** A round-robin proxy on loopback. Its `targets` can be changed while it runs. */
export async function proxy(...targets: string[]) {
  let turn = 0;
  const server = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    const onward = request(targets[turn++ % targets.length]! + url, { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(onward).on('error', () => outgoing.writeHead(502).end());
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return { targets, url: `http://127.0.0.1:${(server.address() as any).port}` };
}
