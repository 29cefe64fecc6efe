// Two sample shops have a bad day. The page must agree with a log of what the test did and saw.
import { once } from 'node:events';
import { hostname } from 'node:os';
import { expect, it, onTestFinished } from 'vitest';
import { authorization } from '../../sample-app/operations/operator.guard.js';
import { Provider } from '../../sample-app/stand-in/provider.js';
import { launchBrowser, proxy } from '../support/browser.js';
import { sleep } from '../support/calls.js';
import { runProgram } from '../support/child.js';
import { lengthOf } from '../support/length.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';

const PASSWORD = 'secret';
/** The page shows whole seconds, and a customer sees a change only with the next request. */
const SLACK = 2500;
const PATHS = { acme: 'sellers/acme/stock', globex: 'sellers/globex/stock', payments: 'orders' };

const soon = (read) => expect.poll(read, { timeout: 60_000, interval: 100 });
const near = (time) =>
  expect.toSatisfy((seen) => Math.abs(seen - time) <= SLACK, new Date(time).toISOString());

/** The moment, closest to now, at which a clock in UTC shows this. */
function timeOf(clock: string) {
  const DAY = 86_400_000;
  const sinceMidnight = Date.parse(`1970-01-01T${clock}Z`);
  return sinceMidnight + DAY * Math.round((Date.now() - sinceMidnight) / DAY);
}

/** A shop with a customer on each path, who notes when it begins to refuse, and when it serves. */
async function shopOn(provider, redis) {
  const child = await runProgram(
    'sample-shop',
    provider.url,
    `redis://127.0.0.1:${redis.port}`,
    PASSWORD,
  );
  const [url] = await once(child, 'message');
  const limits: any[] = [];
  child.on('message', (event) => limits.push(event));
  const refusedAt: Record<string, number | undefined> = {};
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  for (const [name, path] of Object.entries(PATHS)) void shopAt(name, path);

  async function shopAt(name, path) {
    const init = { method: name === 'payments' ? 'POST' : 'GET' };
    while (!closing.signal.aborted) {
      const response = await fetch(`${url}/${path}`, init).catch(() => undefined);
      await response?.text().catch(() => {});
      if (response?.status === 503) refusedAt[name] ??= Date.now();
      if (response?.ok) refusedAt[name] = undefined;
      await sleep(100);
    }
  }
  async function end(signal) {
    const at = Date.now();
    closing.abort();
    child.kill(signal);
    await once(child, 'exit');
    return at;
  }
  return { url, name: `${hostname()}:${child.pid}`, refusedAt, limits, end };
}

async function story() {
  const redis = await redisServer();
  const provider = await new Provider().listen();
  onTestFinished(() => provider.close());
  const shops = [await shopOn(provider, redis), await shopOn(provider, redis)];
  const balancer = await proxy(shops[0]!.url);
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const httpCredentials = { username: 'on-call', password: PASSWORD };
  const page = await browser.newPage({ locale: 'en-GB', timezoneId: 'UTC', httpCredentials });
  await page.goto(`${balancer.url}/admin`);

  /** What the history must show, oldest first. */
  const log: any[] = [];
  const note = (row) => (log.push({ start: Date.now(), end: Infinity, ...row }), log.at(-1));
  const card = (name) => page.getByRole('article', { name, exact: true });
  const refusing = (name) => shops.map(({ refusedAt }) => refusedAt[name] !== undefined);

  async function startAgain(index) {
    shops[index] = await shopOn(provider, redis);
    balancer.targets[0] = shops[0]!.url;
  }
  async function act(holder, verb, reason) {
    await holder.getByRole('button', { name: verb, exact: true }).click();
    await page.getByLabel('Reason').fill(reason);
    await Promise.all([
      page.waitForResponse((one) => one.request().method() === 'POST'),
      page.keyboard.press('Enter'),
    ]);
    await page.mouse.move(0, 0);
  }
  async function outage(seller) {
    provider.set(`/stock/${seller}`, 'failing');
    await soon(() => refusing(seller)).toEqual([true, true]);
    const start = Math.min(...shops.map(({ refusedAt }) => refusedAt[seller]!));
    const text = /^3 failures in a row, so it opened on/;
    return note({ subject: `stock / ${seller}`, start, text, on: shops.map(({ name }) => name) });
  }
  async function recovery(seller, row) {
    provider.set(`/stock/${seller}`, 'healthy');
    await soon(() => refusing(seller)).toEqual([false, false]);
    row.end = Date.now();
  }

  async function readRows() {
    const cells = await page
      .locator('#history tr')
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent!)));
    return cells.reverse().map(([when, subject, , text]) => {
      const [start, end = start] = when!.match(/\d\d:\d\d:\d\d/g)!.map(timeOf);
      const on = new Set(text!.match(new RegExp(`${hostname()}:\\d+`, 'g')));
      return { subject, start, end: when!.endsWith('now') ? Infinity : end, text, on };
    });
  }
  async function readCards() {
    const cards = await page
      .locator('article')
      .evaluateAll((all) =>
        all.map((one) =>
          ['h2', '.badge', '.since'].map((part) => one.querySelector(part)!.textContent!),
        ),
      );
    const troubled = cards.filter(([, badge]) => badge !== 'Closed');
    return Object.fromEntries(
      troubled.map(([name, badge, since]) => [name, [badge, timeOf(since!.slice(-8))]]),
    );
  }
  /** Every row, and every card: those that are not named must be closed. */
  async function check(cards: Record<string, [badge: string, since: number]>) {
    const expected = Object.entries(cards).map(([name, [badge, since]]) => [
      name,
      [expect.stringMatching(badge), near(since)],
    ]);
    await soon(readCards).toEqual(Object.fromEntries(expected));
    await soon(readRows).toEqual(
      log.map(({ subject, start, end, text, on }) => ({
        subject,
        start: near(start),
        end: end === Infinity ? end : near(end),
        text: expect.stringMatching(text),
        on: new Set(on),
      })),
    );
  }
  return { shops, page, card, note, refusing, startAgain, act, outage, recovery, check, provider };
}

async function play() {
  const { shops, page, card, note, refusing, startAgain, act, outage, recovery, check, provider } =
    await story();
  const shown = () => [shops[0]!.name];

  // Two sellers' outages overlap.
  const acme = await outage('acme');
  await check({ stock: ['^Keys open', acme.start] });
  const globex = await outage('globex');
  await check({ stock: ['All keys open', acme.start] });
  await recovery('acme', acme);
  await check({ stock: ['^Keys open', globex.start] });

  // The second ends as one shop is killed and the other shuts down.
  await shops[1]!.end('SIGKILL');
  globex.end = await shops[0]!.end('SIGTERM');
  provider.set('/stock/globex', 'healthy');
  await sleep(2 * SLACK);
  for (const index of [0, 1]) await startAgain(index);
  await check({});

  // A kill switch outlives a restart.
  await act(card('payments'), 'Force open', 'maintenance');
  const killSwitch = note({
    subject: 'payments',
    text: /^It was forced open by on-call.*“maintenance”/,
    on: shown(),
  });
  await soon(() => refusing('payments')).toEqual([true, true]);
  await sleep(2 * SLACK);
  await shops[0]!.end('SIGTERM');
  await startAgain(0);
  await soon(() => page.locator('#source').innerText()).toContain(shops[0]!.name);
  await check({ payments: ['Forced open', killSwitch.start] });
  await act(card('payments'), 'Reset', 'done');
  killSwitch.end = Date.now();
  note({ subject: 'payments', end: Date.now(), text: /^It was reset.*“done”/, on: shown() });
  await soon(() => refusing('payments')).toEqual([false, false]);

  // A drill on one shop's key is no outage.
  await card('stock').getByRole('link', { name: 'stock' }).click();
  await page.getByRole('button', { name: 'Inject fault' }).click();
  await page.getByLabel('Key', { exact: true }).fill('acme');
  await page.getByLabel('For, in seconds').fill('20');
  await page.getByLabel('Reason').fill('drill');
  await page.keyboard.press('Enter');
  const fault = note({
    subject: 'stock / acme',
    text: /^A fault was injected.*“drill”/,
    on: shown(),
  });
  await soon(() => refusing('acme')).toEqual([true, false]);
  const drill = note({ subject: 'stock / acme', text: /^A fault had been injected/, on: shown() });
  await page.getByRole('link', { name: 'All circuits' }).click();
  await check({ stock: ['Fault injected', drill.start] });
  await soon(() => refusing('acme')).toEqual([false, false]);
  [fault.end, drill.end] = [fault.start + 20_000, Date.now()];
  await check({});

  // Imports are paced, for long enough not to count as a brief change.
  const init = { method: 'POST', headers: { authorization: authorization(PASSWORD) } };
  const imports = Array.from({ length: 6 }, () => fetch(`${shops[0]!.url}/catalog/import`, init));
  await soon(() => shops[0]!.limits).toMatchObject([{ type: 'limited' }]);
  const paced = note({
    subject: 'search',
    start: Date.parse(shops[0]!.limits[0].at),
    text: /so it was at first limited to \d+ calls? at once/,
    on: shown(),
  });
  await check({ search: ['Paced', paced.start] });
  expect((await Promise.all(imports)).map(({ status }) => status)).toEqual(Array(6).fill(201));
  paced.end = Date.now();
  await check({});
}

describeWith('redis-server', 'two sample shops', () => {
  describeWith('chromium', 'on the page', () => {
    // It takes minutes of real time.
    it.runIf(lengthOf({ short: false, full: true }))('are told as they lived', play, 600_000);
  });
});
