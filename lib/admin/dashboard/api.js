// Not relative: the page may lack its final slash, and fetch refuses a URL with a password.
const BASE = location.origin + location.pathname.replace(/\/*$/, '/');
const TIMEOUT_MS = 5000;
const TRIES_FOR_SAME_INSTANCE = 8;

/** Behind a balancer that picks at random, a live instance is missed that often once in 400. */
const MISSED_ANSWERS_PER_INSTANCE = 6;

/** The instance that the page shows, what it last said of itself, and the others that answer. */
export const server = { instance: undefined, source: undefined, skew: 0, heard: new Map() };

let answers = 0;

/** `heard` has the number of each instance's last answer. One that has stopped answering goes. */
function noteAnswer(instance) {
  const { heard } = server;
  heard.set(instance, ++answers);
  for (const [name, last] of heard) {
    if (answers - last > MISSED_ANSWERS_PER_INSTANCE * heard.size) heard.delete(name);
  }
}

/** By circuit, where it is open on other instances only. It comes with the history. */
export const elsewhere = new Map();

/** By the server's clock, which is the one that its times are on. */
export const now = () => Date.now() + server.skew;

export const circuitPath = (name) => `circuits/${encodeURIComponent(name)}`;

const failure = (message, status) => Object.assign(new Error(message), { status });

async function send(path, query, body) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const response = await fetch(`${BASE}${path}?${new URLSearchParams(given)}`, {
    signal: AbortSignal.timeout(TIMEOUT_MS),
    redirect: 'manual',
    ...(body && {
      method: 'POST',
      headers: { 'Content-Type': 'application/json' },
      body: JSON.stringify(body),
    }),
  });
  if (response.ok) return response.json();
  // These routes never redirect, so it leads to a page to sign in on.
  if (response.type === 'opaqueredirect') throw failure('redirected', 401);
  const { message } = await response.json().catch(() => ({}));
  throw failure(message ?? `HTTP ${response.status}`, response.status);
}

/** A GET, or with a body a POST. Behind a load balancer it stays with one instance if it can. */
export async function request(path, query = {}, body) {
  for (let tries = 0; ; tries++) {
    const instance = tries < TRIES_FOR_SAME_INSTANCE ? server.instance : undefined;
    const answer = await send(path, { ...query, instance }, body);
    noteAnswer(answer.instance);
    if (answer.elsewhere) continue;
    if (instance === undefined && server.instance !== answer.instance) {
      server.heard.delete(server.instance);
      server.instance = answer.instance;
    }
    return answer;
  }
}
