import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { serve } from '../support/app.js';
import { launchBrowser } from '../support/browser.js';
import { begin, fail, succeed } from '../support/calls.js';
import { describeWith } from '../support/programs.js';

const eventually = (read) => expect.poll(read, { timeout: 15_000 });

describeWith('chromium', 'the dashboard', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function dashboard(circuits, { readOnly, adapter, ...device }: any = {}) {
    const server = { answering: true };
    const guard = { canActivate: () => server.answering };
    const { url, registry, app } = await serve(
      { defaults: { failureThreshold: 2, openDuration: '10m' }, circuits },
      { imports: [CircuitBreakerAdminModule.register({ path: 'ops', guards: [guard], readOnly })] },
      { adapter, prepare: (app) => app.setGlobalPrefix('api') },
    );
    const page = await browser.newPage(device);
    onTestFinished(() => page.close());
    const problems: string[] = [];
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('request', (sent) => sent.url().startsWith(url) || problems.push(sent.url()));
    await page.goto(`${url}/api/ops`);
    await page.locator('article').first().waitFor();
    const card = (name) => page.getByRole('article', { name, exact: true });
    const names = () => page.locator('article h2').allTextContents();
    return { page, card, names, registry, app, server, problems };
  }

  it('puts trouble first, says why, and counts down', async () => {
    const { card, names, registry, page, problems } = await dashboard({ a: {}, b: {}, c: {} });
    await fail(registry.get('c'), 2);
    await fail(registry.get('b').forKey('tenant'), 2);
    await eventually(names).toEqual(['c', 'b', 'a']);
    expect(await card('c').innerText()).toMatch(/Open[^]*2 failures in a row[^]*Error: boom/);
    expect(await card('a').innerText()).toContain('Closed');

    const left = async () => Number(/probe in (\d+) s/.exec(await card('c').innerText())![1]);
    await eventually(left).toBeLessThan(await left());
    await eventually(() => page.locator('#history').innerText()).toMatch(/c\s+Opened\s+2 failures/);
    expect(problems).toEqual([]);
  });

  it('charts traffic and shows the bulkhead, on Fastify too', async () => {
    const { card, registry } = await dashboard(
      { dep: { bulkhead: { maxConcurrent: 3 } } },
      { adapter: new FastifyAdapter() },
    );
    const circuit = registry.get('dep');
    const heights = () =>
      card('dep')
        .locator('path')
        .evaluateAll((paths) => paths.map((path: any) => Math.round(path.getBBox().height)));
    expect(await heights()).toEqual([0, 0, 0]);
    begin(circuit);
    await succeed(circuit, 4);
    await fail(circuit, 2);
    await succeed(circuit, 4);
    await eventually(heights).toEqual([16, 8, 16]);
    expect(await card('dep').innerText()).toContain('Bulkhead: 1 of 3, 0 queued');
  });

  it('works by keyboard alone, asks for a reason, and keeps the focus as cards move', async () => {
    const { page, registry, names } = await dashboard({ a: {}, b: {} });
    const focused = () =>
      page
        .locator(':focus')
        .evaluate((one) => `${one.closest('article')?.ariaLabel} ${one.textContent}`);
    for (let i = 0; i < 7; i++) await page.keyboard.press('Tab');
    expect(await focused()).toBe('b Force open');
    await page.keyboard.press('Enter');
    await page.keyboard.press('Enter');
    expect(await page.getByRole('dialog').isVisible()).toBe(true);
    await page.keyboard.type('maintenance');
    await page.keyboard.press('Enter');

    await eventually(names).toEqual(['b', 'a']);
    expect(registry.get('b').snapshot()).toMatchObject({ override: 'open', reason: 'maintenance' });
    expect((await registry.history()).filter((entry) => entry.type === 'action')).toHaveLength(1);
    expect(await focused()).toBe('b Force open');
  });

  it('shows HTML in a name, a key, a reason and an error as text', async () => {
    const html = (what) => `<img src=x onerror="document.title='${what}'"></script>/`;
    const { page, card, registry, problems } = await dashboard({ [html('name')]: {} });
    const circuit = registry.get(html('name'));
    await fail(circuit.forKey(html('key')), 2, new Error(html('error')));
    await card(html('name')).getByText('1 of 1 keys open').click();
    await page
      .getByRole('listitem')
      .filter({ hasText: html('key') })
      .getByRole('button')
      .click();
    await page.getByLabel('Reason').fill(html('reason'));
    await page.getByRole('dialog').getByRole('button', { name: 'Reset' }).click();

    await eventually(() => circuit.forKey(html('key')).state).toBe('closed');
    for (const what of ['name', 'key', 'reason', 'error']) {
      await eventually(() => page.locator('#history').innerText()).toContain(html(what));
    }
    expect([await page.locator('img').count(), problems]).toEqual([0, []]);
  });

  it('says when it has lost the server, and when a change has failed', async () => {
    const { page, card, server, app } = await dashboard({ dep: {} });
    const lost = () => page.locator('#lost').innerText();
    server.answering = false;
    await eventually(lost).toContain('Lost the server (Forbidden');
    await card('dep').getByRole('button', { name: 'Trip' }).click();
    await page.getByLabel('Reason').fill('why not');
    await page.keyboard.press('Enter');
    await eventually(() => page.getByRole('dialog').innerText()).toContain('Forbidden');
    server.answering = true;
    await eventually(lost).toBe('');
    await app.close();
    await eventually(lost).toContain('Lost the server (Failed to fetch)');
  });

  it('pages and filters 500 circuits', async () => {
    const circuits = Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`dep-${i}`, {}]));
    const { page, names, registry } = await dashboard(circuits);
    registry.get('dep-499').trip();
    await eventually(async () => (await names())[0]).toBe('dep-499');
    expect(await names()).toHaveLength(48);
    await page.getByRole('button', { name: 'Show more (452 left)' }).click();
    expect(await names()).toHaveLength(96);
    await page.getByRole('searchbox').fill('DEP-321');
    expect(await names()).toEqual(['dep-321']);
  });

  it.each([
    ['light', 245],
    ['dark', 15],
  ])('fits a phone in %s', async (colorScheme, red) => {
    const name = 'x'.repeat(200);
    const viewport = { width: 360, height: 740 };
    const { page, registry } = await dashboard({ [name]: {} }, { colorScheme, viewport });
    registry.get(name).forceOpen('y'.repeat(500));
    await eventually(() => page.locator('#history').innerText()).toContain('Forced open');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    const background = await page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(background).toContain(`rgb(${red},`);
  });

  it('has no buttons when read-only', async () => {
    const { page } = await dashboard({ dep: {} }, { readOnly: true });
    expect(await page.getByRole('button').count()).toBe(0);
  });
});
