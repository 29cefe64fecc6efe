import { UnauthorizedException } from '@nestjs/common';
import { expect, it } from 'vitest';
import { adminApp } from '../support/admin.js';
import { PHONE, proxy, soon, useBrowser, violations } from '../support/browser.js';
import { deferred, fail, sleep, succeed } from '../support/calls.js';
import { throttle } from '../support/incidents.js';
import { describeWith } from '../support/programs.js';

const clock = (iso) => iso.slice(11, 19);

describeWith('chromium', 'the dashboard in an incident', () => {
  const open = useBrowser();

  it('tells, at a link opened afterwards, the start, cause, traffic and options', async () => {
    const name = 'pay/ments & #1';
    const { url, circuit, registry } = await adminApp({ [name]: {}, other: {} });
    registry.get('other').trip('unrelated');
    await succeed(circuit, 5);
    await fail(circuit, 9);
    const { openedAt } = circuit.snapshot();
    const link = await (await open(url)).card(name).getByRole('link').getAttribute('href');
    await soon(() => clock(new Date().toISOString())).not.toBe(clock(openedAt));
    circuit.probeNow();
    await fail(circuit);

    const { page, text, act } = await open(url, link!);
    expect(await text('#story')()).toMatch(
      new RegExp(`since ${clock(openedAt)}\\s+2 failures in a row\\s+Error: boom`),
    );
    expect(await page.locator('#chart').getByRole('img').getAttribute('aria-label')).toBe(
      'In this chart: 5 calls succeeded, 3 calls failed, 7 calls refused',
    );
    expect(await text('#chart')()).toMatch(/No data[^]*(\d\d:\d\d\s+){5}/);
    expect(await text('#options')()).toMatch(/openDuration\s+600000/);
    await soon(text('#history')).toContain('Opened');
    expect(await text('#history')()).not.toContain('unrelated');

    await page.getByRole('link', { name: '1 hour' }).click();
    await soon(() => page.locator('.band').getAttribute('viewBox')).toBe('0 0 720 1');
    await act(page.locator('#story'), 'Probe now');
    await soon(text('#story')).toContain('Half-open');
    await page.goto(`${url}/ops#circuit=nope`);
    await soon(text('main')).toMatch(
      /^← All circuits\s+This instance has no circuit named “nope”.$/,
    );
  });

  it('lists each window of a rateLimit among the options', async () => {
    const rateLimit = [
      { limit: 10, per: '1s' },
      { limit: 500, per: '1m' },
    ];
    const { url } = await adminApp({ dep: { rateLimit } });
    const { text } = await open(url, '#circuit=dep');
    await soon(text('#options')).toMatch(/rateLimit\.0\.limit\s+10\s[^]*rateLimit\.1\.limit\s+500/);
  });

  it('searches and pages 130 open keys and their history, and acts on a row', async () => {
    const { url, circuit } = await adminApp({ dep: {} });
    for (let i = 0; i < 130; i++) circuit.forKey(`tenant-${i}`).trip(`ticket ${i}`);
    const { page, text, act } = await open(url, '#circuit=dep');
    await soon(text('#history-section')).toContain('1–20 of 130');
    await page.locator('#history-section').getByRole('button', { name: 'Next' }).click();
    await soon(text('#history-section')).toMatch(/ticket 109[^]*ticket 90[^]*21–40 of 130/);
    await page.getByLabel('Search history').fill('ticket 7');
    await soon(() => page.locator('#history tr').count()).toBe(11);

    await page.getByLabel('Search keys').fill('T-129');
    await soon(() => page.locator('#keys code').allTextContents()).toEqual(['tenant-129']);
    await act(page.locator('#keys'), 'Reset');
    await soon(text('#keys-section')).toMatch(/129 of 130 open[^]*Closed/);
  });

  it("finds and lifts a key's override, and says what Reset leaves", async () => {
    const { url, circuit, post } = await adminApp(
      { dep: {} },
      { admin: { actor: () => 'on-call' } },
    );
    await succeed(circuit.forKey('acme'));
    await post('dep/force-closed', { key: 'acme', reason: 'launch' });
    const { page, card, text, act } = await open(url);
    await soon(text('#overrides')).toMatch(
      /dep \/ acme\s+Forced closed\s+launch · by on-call\s+\d\d:/,
    );
    await card('dep').getByRole('button', { name: 'Reset' }).click();
    expect(await text('dialog')()).toContain('This leaves the overrides of 1 key');
    await page.getByLabel('Key', { exact: true }).fill('acme');
    expect(await text('dialog')()).not.toContain('This leaves');
    await page.keyboard.press('Escape');

    await act(page.locator('#overrides'), 'Lift');
    await soon(text('#done')).toContain('Reset: dep / acme. Applied');
    await soon(() => page.locator('#overrides-section').isVisible()).toBe(false);
    expect(circuit.forKey('acme').snapshot().override).toBeUndefined();
  });

  it('is not green with every key open, or a forced circuit failing', async () => {
    const { url, registry } = await adminApp({ a: {}, forced: {}, keyed: {} });
    for (const key of 'xy') await fail(registry.get('keyed').forKey(key), 2);
    registry.get('forced').forceClosed();
    await fail(registry.get('forced'), 5);
    const { page, card, text } = await open(url);
    expect(await card('keyed').innerText()).toMatch(/All keys open[^]*x: 2 failures in a row/);
    expect(await card('forced').innerText()).toContain('most of its calls fail');
    expect(await text('#summary')()).toMatch(/^1 open\s+1 to watch\s+1 closed\s+1 override$/);
    expect(await page.title()).toBe('(1 open) Circuits');
  });

  it("shows an adaptive circuit's limit, and why it came on", async () => {
    const { url, circuit } = await adminApp({ dep: { adaptive: true, failureThreshold: 1000 } });
    const { text, page } = await open(url, '#circuit=dep');
    await soon(() => throttle(circuit, sleep).then(text('#story'))).toMatch(
      /Limited to [\d.,]+ calls? a second/,
    );
    await soon(text('#history')).toMatch(/Limited\s+\S.+, so it was at first limited to/);
    expect(await page.getByRole('button', { name: 'Inject fault' }).count()).toBe(0);
  });

  it('points out a mistyped key before it acts', async () => {
    const { url, circuit } = await adminApp({ dep: {} });
    await succeed(circuit.forKey('acme'));
    const { page, text } = await open(url);
    await page.getByRole('button', { name: 'Force open' }).click();
    await page.getByLabel('Reason').fill('unpaid');
    await page.getByLabel('Key', { exact: true }).fill('acme ');
    await page.keyboard.press('Enter');
    await soon(text('dialog')).toContain('has used the key “acme ”. Did you mean “acme”?');
    expect(circuit.keys().map(({ key }) => key)).toEqual(['acme']);
    await page.getByRole('button', { name: 'Force open anyway' }).click();
    await soon(text('#done')).toMatch(/dep \/ “acme ”. In force, but[^]*Did you mean "acme"\?/);
    await soon(text('#overrides')).toContain('No call on this instance has used this key');
  });

  it('sends one action for a double click, and calls a slow reply unknown', async () => {
    const reply = deferred();
    let posts = 0;
    const canActivate = (context) =>
      context.getArgs()[0].method === 'GET' || (posts++, reply.promise);
    const { url } = await adminApp({ dep: {} }, { admin: { guards: [{ canActivate }] } });
    const { page, text } = await open(url);
    await page.getByRole('button', { name: 'Trip' }).click();
    await page.getByLabel('Reason').fill('drill');
    await page.locator('#ask-confirm').dblclick();
    await soon(text('#done')).toContain('Trip: dep. Outcome unknown.');
    reply.resolve(true);
    await soon(text('#history')).toContain('Tripped');
    expect(posts).toBe(1);
  });

  it('asks to sign in again when the password has changed', async () => {
    let valid = true;
    const canActivate = () => valid || Promise.reject(new UnauthorizedException());
    const { url } = await adminApp({ dep: {} }, { admin: { guards: [{ canActivate }] } });
    const { page, text } = await open(url);
    valid = false;
    await soon(text('#lost')).toMatch(/^You are signed out. This is how things stood at/);
    valid = true;
    await page.getByRole('button', { name: 'Sign in again' }).click();
    await soon(text('#lost')).toBe('');
  });

  it('shows nothing of a process as live once it has restarted', async () => {
    const before = await adminApp({ dep: {} });
    await succeed(before.circuit, 5);
    const { url, targets } = await proxy(before.url);
    const { page, card, text, act } = await open(url);
    await act(card('dep'), 'Force open');
    await soon(text('#overrides')).toContain('Forced open');
    await before.app.close();
    await soon(() => page.title()).toContain('no contact');
    targets[0] = (await adminApp({ dep: {} })).url;
    await soon(text('#lost')).toBe('');
    expect(await text('body')()).not.toMatch(/Force open: dep|Forced open|override/);
    expect(await card('dep').innerText()).toMatch(/No calls\s+No data/);
  });

  it('moves no card as circuits probe in turn, nor under the pointer', async () => {
    const { url, registry } = await adminApp({ a: {}, b: {}, c: {} });
    for (const name of 'bc') registry.get(name).trip();
    const { page, card, names } = await open(url);
    registry.get('b').probeNow();
    await soon(() => card('b').innerText()).toContain('Half-open');
    expect(await names()).toEqual(['b', 'c', 'a']);
    await card('b').hover();
    registry.get('b').reset();
    await soon(() => card('b').innerText()).toContain('Closed');
    expect(await names()).toEqual(['b', 'c', 'a']);
    await page.mouse.move(0, 0);
    await soon(names).toEqual(['c', 'a', 'b']);
  });

  it('leaves a card where it is after an action on a phone', async () => {
    const { url } = await adminApp({ a: {}, b: {}, c: {}, d: {}, e: {} });
    const { page, card, names } = await open(url, '', PHONE);
    await card('d').getByRole('button', { name: 'Force open' }).tap();
    const { y } = (await card('d').boundingBox())!;
    await page.getByLabel('Reason').fill('maintenance');
    await page.locator('#ask-confirm').tap();
    await soon(() => card('d').innerText()).toContain('Forced open');
    expect((await names()).join('')).toBe('abcde');
    expect((await card('d').boundingBox())!.y).toBeCloseTo(y, -1);
  });

  it('keeps the focus on the card when Reset takes its own button away', async () => {
    const { url, circuit } = await adminApp({ z: {}, a: {} });
    circuit.trip();
    const { page, card, names } = await open(url);
    await card('z').getByRole('button', { name: 'Reset' }).press('Enter');
    await page.keyboard.type('mended\n');
    await soon(names).toEqual(['a', 'z']);
    expect(await page.locator(':focus').getAttribute('aria-label')).toBe('z');
  });

  it.each([
    ['on a desktop', {}],
    ['on a phone in the dark', { ...PHONE, colorScheme: 'dark' }],
  ])(
    'passes axe %s',
    async (_, device: any) => {
      const { url, circuit, registry, app } = await adminApp({
        dep: {},
        down: {},
        probing: {},
        well: {},
      });
      await fail(circuit.forKey('k'.repeat(128)), 2);
      circuit.forKey('held').forceClosed('launch');
      for (const name of ['down', 'probing']) await fail(registry.get(name), 2);
      registry.get('probing').probeNow();
      const { page, text, card, act } = await open(url, '', device);
      const check = async () => {
        expect(await violations(page)).toEqual([]);
        expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(
          page.viewportSize()!.width,
        );
      };
      await page.getByText('1 of 2 keys open').click();
      await act(card('well'), 'Force open');
      await soon(text('#history')).toContain('Forced open');
      await check();
      await card('dep').getByRole('link', { name: 'dep' }).click();
      await soon(text('#keys')).toContain('held');
      await check();
      await page.locator('#story').getByRole('button', { name: 'Trip' }).click();
      await check();
      await page.keyboard.press('Escape');
      await app.close();
      await soon(text('#lost')).toContain('Lost');
      await check();
    },
    90_000,
  );
});
