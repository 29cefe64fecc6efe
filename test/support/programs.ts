import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, it } from 'vitest';

export const onPath = (program) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));

/** A suite that needs a program. Without it, the suite is skipped aloud, or under CI fails. */
export function describeWith(program, title, suite: () => void) {
  if (onPath(program)) return describe(title, suite);
  const message = `${program} is not on PATH, so "${title}" cannot run.`;
  if (process.env.CI === 'true') {
    return it(title, () => Promise.reject(new Error(message)));
  }
  process.stderr.write(`Skipped: ${message}\n`);
  return describe.skip(title, suite);
}
