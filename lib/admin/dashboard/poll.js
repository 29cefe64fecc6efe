import { request, server } from './api.js';

const INTERVAL = 1000;
/** A round that takes long is a load on the app too, so the pause after it grows with it. */
const PAUSE_PER_WORK = 5;
const MAX_PAUSE = 5000;
const ROUNDS_PER_SLOW_PART = 3;
const TYPING_PAUSE = 200;

let round = 0;
let timer;
let page;

/** `refresh` reads and draws. `ended` hears how that went, and returns false to stop. */
export function startPolling(refresh, ended) {
  page = { refresh, ended };
  refreshNow();
}

/** Starts a round now. One that is under way is dropped, so that no late answer is drawn. */
export function refreshNow(delay = 0) {
  round++;
  clearTimeout(timer);
  timer = setTimeout(() => void run(0), delay);
}

export const refreshAfterTyping = () => refreshNow(TYPING_PAUSE);

async function run(count) {
  const own = round;
  const startedAt = performance.now();
  async function read(path, query) {
    const answer = await request(path, query);
    if (own !== round) throw new Error('superseded');
    Object.assign(server, { source: answer, skew: Date.parse(answer.now) - Date.now() });
    return answer;
  }
  const error = await page.refresh(read, count % ROUNDS_PER_SLOW_PART === 0).catch((why) => why);
  if (own !== round || !page.ended(error)) return;
  const pause = Math.min(MAX_PAUSE, PAUSE_PER_WORK * (performance.now() - startedAt));
  timer = setTimeout(() => void run(count + 1), error ? INTERVAL : Math.max(INTERVAL, pause));
}
