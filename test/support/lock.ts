import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const FOLDER = new URL('../../build/test/', import.meta.url);

function tryToTake(lock: URL) {
  try {
    writeFileSync(lock, `${process.pid}`, { flag: 'wx' });
    return true;
  } catch (error: any) {
    if (error.code !== 'EEXIST') throw error;
    return false;
  }
}

/** A run that was interrupted leaves its lock behind. */
function isAbandoned(lock: URL) {
  try {
    const holder = Number(readFileSync(lock, 'utf8'));
    // Signal 0 only asks whether the process exists.
    if (holder > 0) process.kill(holder, 0);
    return false;
  } catch (error: any) {
    return error.code === 'ESRCH';
  }
}

/** Runs synchronous `work` in one worker at a time. */
export async function withLock(name: string, work: () => void) {
  const lock = new URL(`${name}.lock`, FOLDER);
  mkdirSync(FOLDER, { recursive: true });
  while (!tryToTake(lock)) {
    if (isAbandoned(lock)) rmSync(lock, { force: true });
    else await sleep(100);
  }
  try {
    work();
  } finally {
    rmSync(lock, { force: true });
  }
}
