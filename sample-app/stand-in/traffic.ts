const PAUSE = 50;

/** Plays customers, at about 45 requests a second. Returns a function that sends them home. */
export function sendTraffic(shopUrl: string): () => void {
  const visit = (method: string, path: string): void => {
    fetch(shopUrl + path, { method })
      .then((response) => response.arrayBuffer())
      .catch(() => {});
  };
  const timer = setInterval(() => {
    if (Math.random() < 0.5) visit('POST', '/orders');
    if (Math.random() < 0.9) visit('GET', '/recommendations');
    if (Math.random() < 0.8)
      visit('GET', `/sellers/${Math.random() < 0.5 ? 'acme' : 'globex'}/stock`);
  }, PAUSE);
  return () => clearInterval(timer);
}
