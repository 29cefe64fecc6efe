import { setTimeout as sleep } from 'node:timers/promises';

const PAUSE = 50;

/** Plays customers, at about 60 requests a second. Returns a function that sends them home. */
export function sendTraffic(shopUrl: string): () => void {
  const visit = (method: string, path: string): void => {
    fetch(shopUrl + path, { method })
      .then((response) => response.arrayBuffer())
      .catch(() => {});
  };
  const timer = setInterval(() => {
    if (Math.random() < 0.5) visit('POST', '/orders');
    if (Math.random() < 0.9) visit('GET', '/recommendations');
    if (Math.random() < 0.5) visit('GET', '/search');
    if (Math.random() < 0.2) visit('GET', '/shipping');
    if (Math.random() < 0.05) visit('GET', '/advice');
    if (Math.random() < 0.8)
      visit('GET', `/sellers/${Math.random() < 0.5 ? 'acme' : 'globex'}/stock`);
  }, PAUSE);
  return () => clearInterval(timer);
}

/** Sends requests at an even pace, however slow the answers. Gives the status of each. */
export async function crowd(
  url: string,
  perSecond: number,
  seconds: number,
  method = 'GET',
): Promise<number[]> {
  const visit = async (_: unknown, n: number): Promise<number> => {
    await sleep((n * 1000) / perSecond);
    const response = await fetch(url, { method });
    await response.arrayBuffer();
    return response.status;
  };
  return Promise.all(Array.from({ length: perSecond * seconds }, visit));
}
