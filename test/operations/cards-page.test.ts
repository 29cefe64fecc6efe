import { expect, it, onTestFinished } from 'vitest';
import { adminApp } from '../support/admin.js';
import { soon, useBrowser, violations } from '../support/browser.js';
import { fail, sleep, succeed } from '../support/calls.js';
import { describeWith } from '../support/programs.js';

const clock = (iso) => iso.slice(11, 19);
const withFaults = () => adminApp({ dep: {} }, { root: { allowFaults: true } });

describeWith('chromium', 'the page tells the truth', () => {
  const open = useBrowser();

  it('of a drill on one key, and of a real outage on another', async () => {
    const { url, circuit } = await withFaults();
    circuit.forKey('drill').inject({ duration: '1h' });
    await fail(circuit.forKey('drill'), 2);
    const fault = `Key drill: Injected until [^\\n]*${clock(circuit.forKey('drill').snapshot().fault!.until).slice(0, 5)}`;
    const { card, text, page } = await open(url);
    await soon(() => card('dep').innerText()).toMatch(
      new RegExp(`^dep\\s+Fault injected[^]*${fault}[^]*drill: 2 failures in a row, under an inj`),
    );
    expect(await page.title()).toBe('Circuits');

    await succeed(circuit.forKey('well'));
    await fail(circuit.forKey('real'), 2);
    await soon(() => card('dep').innerText()).toMatch(
      new RegExp(`^dep\\s+Keys open[^]*${fault}[^]*real: 2 failures in a row\\s+Error: boom`),
    );
    await soon(text('#history')).toMatch(/real\s+Opened\s+2 f[^]*drill\s+Opened in a drill/);
    expect(await violations(page)).toEqual([]);
  });

  it('of what a Reset does to a fault, and of how long that lasted', async () => {
    const { url, circuit } = await withFaults();
    circuit.inject({ duration: '1h', failureRate: 0 });
    circuit.forKey('own').inject({ duration: '1h' }, 'on a key');
    await succeed(circuit.forKey('other'));
    const { page, text, act } = await open(url, '#circuit=dep');
    await soon(text('#story')).toMatch(/Injected until .*: it changes nothing/);
    await page.locator('#story').getByRole('button', { name: 'Reset' }).click();
    expect(await text('dialog')()).toContain('Every fault that was injected into it ends.');
    await page.getByLabel('Key', { exact: true }).fill('other');
    expect(await text('dialog')()).toContain('stay. The fault on the whole circuit goes on.');
    await page.getByLabel('Key', { exact: true }).fill('own');
    expect(await text('dialog')()).toContain('this key ends. The fault on the whole circuit goes');
    await page.keyboard.press('Escape');

    await act(page.locator('#keys tr', { hasText: 'own' }), 'Reset');
    await soon(text('#history')).toMatch(
      /“on a key”.* in force for \d+ m?s, until it was ended by hand[^]*it is still in force/,
    );
  });

  it('of a fault that is out of bounds, in the words of its form', async () => {
    const { url, circuit } = await withFaults();
    const { page } = await open(url, '#circuit=dep');
    await page.getByRole('button', { name: 'Inject fault' }).click();
    await page.getByLabel('Reason').fill('drill');
    await page.getByLabel('Failing, in %').fill('150');
    await page.getByLabel('Delay, in seconds').fill('-1');
    await page.getByLabel('For, in seconds').fill('7200');
    await page.keyboard.press('Enter');
    expect(await page.locator('input:invalid').count()).toBe(3);
    expect([await page.locator('#ask-error').innerText(), circuit.snapshot().fault]).toEqual([
      '',
      undefined,
    ]);
  });

  it("of when a key's override took effect, on its card and in its row", async () => {
    const { url, circuit } = await adminApp({ dep: {} });
    await succeed(circuit.forKey('acme'));
    circuit.forceClosed();
    circuit.forKey('acme').forceOpen('unpaid');
    const { card, text } = await open(url);
    await soon(text('#history')).toContain('The override of the whole circuit comes first.');
    await sleep(1000);
    const before = Date.now();
    circuit.reset();
    const { openedAt } = circuit.forKey('acme').snapshot();
    expect(Date.parse(openedAt!)).toBeGreaterThanOrEqual(before - 1);
    await soon(() => card('dep').innerText()).toContain(`since ${clock(openedAt)}`);
    await soon(text('#history')).toMatch(/“unpaid”. The override of .* came first until [\d:]+\./);
  });

  it("of each view's own time when the server is down, and keeps its links", async () => {
    const { url, app } = await adminApp({ dep: {}, other: {} });
    const { page, card, text } = await open(url);
    const stoodAt = async () => /stood at ([\d:]+)/.exec(await text('#lost')())?.[1];
    await card('dep').getByRole('link').click();
    await page.locator('#story').waitFor();
    const leftOverview = clock(new Date().toISOString());
    for (let poll = 0; poll < 3; poll++) await page.waitForResponse(/timeline/);
    await app.close();
    await soon(async () => ((await stoodAt()) ?? '') > leftOverview).toBe(true);

    await page.getByRole('link', { name: 'All circuits' }).click();
    await soon(async () => (await stoodAt())! <= leftOverview).toBe(true);
    await card('other').getByRole('link').click();
    await soon(text('#lost')).toContain('This view has not been read.');
    await page.getByRole('link', { name: 'All circuits' }).click();
    await card('dep').waitFor();
  });

  it('to a search for a key that is open in a flood', async () => {
    const { url, circuit } = await adminApp({ dep: {}, other: {} });
    for (let key = 0; key < 60; key++) await fail(circuit.forKey(`tenant-${key}`), 2);
    const { page, card, names } = await open(url);
    await page.getByPlaceholder('Search', { exact: true }).fill(' Tenant-57');
    await soon(names).toEqual(['dep']);
    await soon(() => card('dep').innerText()).toContain('Key tenant-57: Open');
    await page.getByPlaceholder('Search', { exact: true }).fill('tenant-61');
    await soon(names).toEqual([]);
  });

  it('of a quota that refuses half of the calls', async () => {
    const { url, circuit } = await adminApp({ dep: { rateLimit: { limit: 10, per: 200 } } });
    const calls = setInterval(() => void succeed(circuit, 20), 250);
    onTestFinished(() => clearInterval(calls));
    const { card, text } = await open(url);
    await soon(() => card('dep').innerText()).toMatch(
      /Refusing calls[^]*\d\d% of its latest calls/,
    );
    expect(await text('#summary')()).toBe('1 to watch');
  });
});
