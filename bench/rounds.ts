import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Runs a script in a process of its own, and returns the number that it prints. */
export async function measureApart(script: URL, ...args: string[]): Promise<number> {
  const command = ['--expose-gc', fileURLToPath(script), ...args];
  return Number((await promisify(execFile)(process.execPath, command)).stdout);
}

/** Measures each case once a round, so that a slow spell of the machine hits them all alike. */
export async function inRounds(
  names: readonly string[],
  rounds: number,
  measure: (name: string) => Promise<number>,
): Promise<Map<string, number[]>> {
  const results = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < Number(process.env.ROUNDS ?? rounds); round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      results.get(name)!.push(await measure(name));
    }
  }
  return results;
}
