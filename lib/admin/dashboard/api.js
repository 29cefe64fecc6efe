// Not relative: the page may lack its final slash, and fetch refuses a URL with a password.
const BASE = location.origin + location.pathname.replace(/\/*$/, '/');
const PATIENCE = 4000;

export const circuitPath = (name) => `circuits/${encodeURIComponent(name)}`;

/** A GET, or with a body a POST. */
export async function request(path, body) {
  const response = await fetch(BASE + path, {
    signal: AbortSignal.timeout(PATIENCE),
    ...(body && {
      method: 'POST',
      headers: { 'Content-Type': 'application/json' },
      body: JSON.stringify(body),
    }),
  });
  if (response.ok) return response.json();
  const { message } = await response.json().catch(() => ({}));
  throw new Error(message ?? `HTTP ${response.status}`);
}
