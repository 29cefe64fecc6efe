import { once } from 'node:events';
import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { expect, it, onTestFinished } from 'vitest';
import { adminApp } from '../support/admin.js';
import { PHONE, proxy, soon, useBrowser, violations } from '../support/browser.js';
import { fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { runProgram } from '../support/child.js';
import { throttle } from '../support/incidents.js';
import { httpError } from '../support/load.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';

const NARROW = { ...PHONE, viewport: { width: 320, height: 640 } };

const rowsOn = (page) => () => page.locator('#history tr').allInnerTexts();

async function expectUsable(page) {
  expect(await violations(page)).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);
}

describeWith('chromium', 'the page', () => {
  const open = useBrowser();

  describeWith('redis-server', 'of a fleet of processes', () => {
    async function instance(redis, name) {
      const child = await runProgram('dashboard-instance', redis.port, name);
      const [url] = await once(child, 'message');
      const answer = (status, key?, circuit = 'stock') => child.send({ circuit, key, status });
      const end = (signal) => (child.kill(signal), once(child, 'exit'));
      return { url, answer, end };
    }

    it('says who is still open, who was killed, and offers only those that live', async () => {
      const redis = await redisServer();
      const [east, west] = [await instance(redis, 'east'), await instance(redis, 'west')];
      const { url, targets } = await proxy(east.url, west.url);
      const { page, text } = await open(url, '#circuit=stock', NARROW);
      const rows = rowsOn(page);
      await page.getByLabel('Instance', { exact: true }).selectOption('east');
      east.answer(500);
      await soon(rows).toEqual([expect.stringContaining('still open on east.')]);
      west.answer(500);
      await soon(rows).toEqual([expect.stringContaining('still open on east and west.')]);
      east.answer(200);
      await soon(rows).toEqual([expect.stringMatching(/HTTP 500[^]*still open on west\.$/)]);
      await soon(text('#story')).toMatch(/Open elsewhere[^]*Open on west/);
      await expectUsable(page);

      targets.pop();
      await west.end('SIGKILL');
      await soon(rows).toEqual([
        expect.stringMatching(/Was open[^]*no recovery was seen. Nothing has been heard from west/),
      ]);
      await soon(() => page.locator('#instance option').allTextContents()).toEqual(['east']);

      east.answer(429, undefined, 'search');
      await page.getByRole('link', { name: 'All circuits' }).click();
      await soon(text('#history')).toMatch(
        /search\s+Limited\s+The dependency asks for fewer calls/,
      );
      await expectUsable(page);
    }, 120_000);

    it('gives a kill switch its length across a restart, and a later outage its own row', async () => {
      const redis = await redisServer();
      const first = await instance(redis, 'first');
      first.answer(200, 'acme');
      const { url, targets } = await proxy(first.url);
      const { page, text, act } = await open(url, '#circuit=stock');
      await soon(text('#keys')).toContain('acme');
      await act(page.locator('#keys'), 'Force open', 'unpaid');
      await soon(text('#done')).toContain('It has reached the fleet.');
      const forcedAt = Date.now();
      await first.end('SIGTERM');
      await sleep(3000);

      const second = await instance(redis, 'second');
      targets[0] = second.url;
      await soon(text('#source')).toContain('Counts from second');
      const least = Math.floor((Date.now() - forcedAt) / 1000);
      await act(page.locator('#overrides'), 'Lift', 'paid');
      await soon(text('#history')).toContain('until it was reset');
      const seconds = Number(/It was in force for (\d+) s/.exec(await text('#history')())![1]);
      expect(seconds).toBeGreaterThanOrEqual(least);

      second.answer(500, 'acme');
      await soon(rowsOn(page)).toEqual([
        expect.stringMatching(/Opened\s+2 failures in a row[^]*still open on second/),
        expect.stringMatching(/Reset\s+It was reset by on-call from second: “paid”/),
        expect.stringMatching(/Forced open\s+It was forced open by on-call from first: “unpaid”/),
      ]);
      for (const [search, found] of [
        ['forced OPEN', /unpaid/],
        ['reset by', /“paid”/],
        ['HTTP 500', /2 failures/],
      ] as const) {
        await page.getByLabel('Search history').fill(search);
        await soon(rowsOn(page)).toEqual([expect.stringMatching(found)]);
      }
      const when = await page.locator('#history td').first().innerText();
      await page.getByLabel('Search history').fill(when);
      await page.waitForResponse(/history\?search=\d/);
      await soon(rowsOn(page)).toEqual([expect.stringContaining(when)]);
    }, 120_000);
  });

  it('takes a fault in seconds, and tells of it and of its expiry in sentences', async () => {
    const { url, circuit } = await adminApp({ dep: {} }, { root: { allowFaults: true } });
    const { page, text, act } = await open(url, '#circuit=dep', NARROW);
    await page.getByRole('button', { name: 'Inject fault' }).click();
    await page.getByLabel('For, in seconds').fill('30');
    await page.getByLabel('Delay, in seconds').fill('0.25');
    await page.getByLabel('Reason').fill('   ');
    await page.keyboard.press('Enter');
    expect(await page.locator('input:invalid').getAttribute('name')).toBe('reason');
    await expectUsable(page);
    await page.getByLabel('Reason').fill('drill');
    await page.keyboard.press('Enter');
    await soon(text('#history')).toContain(
      'A fault was injected: “drill”. For up to 30 s, 100% of attempts fail and each attempt lags by 250 ms.',
    );

    circuit.forKey('acme').inject({ duration: '1h' });
    await act(page.locator('#story'), 'End fault');
    await soon(text('#history')).toContain('Fault ended');
    expect([circuit.snapshot().fault, !circuit.forKey('acme').snapshot().fault]).toEqual([
      undefined,
      false,
    ]);
    circuit.inject({ duration: '2s' });
    await soon(text('#history')).toMatch(/Fault injected\s+.* in force for 2 s, until it ran out./);
  }, 60_000);

  it('shows a failing key, and not the quiet keys of an earlier trip', async () => {
    const { url, circuit } = await adminApp({ dep: { openDuration: 50 } });
    for (let i = 0; i < 60; i++) await succeed(circuit.forKey(`quiet-${i}`));
    circuit.trip('drill');
    const { page, card, text } = await open(url);
    await soon(() => card('dep').innerText()).toContain('Awaiting calls');
    expect(await page.title()).toBe('Circuits');
    circuit.configure({ openDuration: '10m' });
    await fail(circuit.forKey('quiet-59'));
    await soon(() => card('dep').innerText()).toMatch(
      /Keys open[^]*quiet-59: [^]*Error: boom[^]*Next probe in \d+ s\s+1 of 60 keys open, 59 awaiting calls/,
    );
    await soon(text('#history')).toMatch(/dep \/ quiet-59\s+Opened\s+A probe failed/);
  });

  it('shows a paced job as no outage, with its waiting calls, on the page and at /health', async () => {
    const { url, circuit, app } = await adminApp({
      dep: {
        adaptive: true,
        critical: true,
        maxWait: '1h',
        failureThreshold: false,
        rateLimit: { limit: 50_000, per: '1m' },
      },
    });
    const { page, card, text } = await open(url, '', NARROW);
    const provider = { inFlight: 0 };
    async function work() {
      if (provider.inFlight >= 3) throw httpError(429);
      provider.inFlight++;
      await sleep(50).then(() => provider.inFlight--);
    }
    const stop = new AbortController();
    async function worker() {
      const { signal } = stop;
      while (!signal.aborted)
        await outcomeOf(circuit.execute(work, { signal })).then(() => sleep(20));
    }
    const job = Promise.all(Array.from({ length: 30 }, worker));
    onTestFinished(async () => {
      stop.abort();
      await job;
    });
    await soon(() => card('dep').innerText()).toMatch(
      /Paced[^]*[\d,]+ calls wait for room under the limit, the longest for (under )?\d+ s/,
    );
    expect(await card('dep').innerText()).toMatch(/Quota: [\d,]+ of 50,000 calls per 60 s/);
    expect([await text('#summary')(), await page.title()]).toEqual(['1 closed', 'Circuits']);
    expect(app.get(CircuitBreakerHealthIndicator).isHealthy('all').all.status).toBe('up');
    await soon(text('#history')).toMatch(/Paced[^]*Calls wait their turn/);
    await expectUsable(page);
  }, 60_000);

  it('says since when and why a circuit is limited, and lets go of a tap on its chart', async () => {
    const { url, circuit } = await adminApp({ dep: { adaptive: true, failureThreshold: 1000 } });
    const { page, text } = await open(url, '#circuit=dep', NARROW);
    await soon(() => throttle(circuit, sleep).then(text('#story'))).toMatch(
      /Limited for (under )?\d+ s, since [\d:]+\s+the dependency asks for fewer calls\s+Limited to [^]*lifts by itself/,
    );
    await soon(() => page.locator('.band [data-tone=held]').getAttribute('d')).toMatch(/^M/);
    const area = page.locator('#chart .area');
    await area.tap({ position: { x: (await area.boundingBox())!.width - 2, y: 20 } });
    await soon(text('#chart .when')).toMatch(/^\d\d:/);
    await soon(text('#chart .when')).toBe('Now');
  }, 60_000);
});
