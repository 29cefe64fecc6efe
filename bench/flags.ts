/** The value of a flag that takes a count. */
export function countOf(flag: string, text: string): number {
  const count = Number(text);
  if (Number.isInteger(count) && count > 0) return count;
  throw new RangeError(`--${flag} must be a whole number from 1, not ${text}`);
}
