/** Whether two names differ only by capitals and one character, or by two that are swapped. */
export function isTypo(one: string, other: string): boolean {
  let [a, b] = [one.toLowerCase(), other.toLowerCase()];
  while (a && a[0] === b[0]) [a, b] = [a.slice(1), b.slice(1)];
  while (a && a.at(-1) === b.at(-1)) [a, b] = [a.slice(0, -1), b.slice(0, -1)];
  // Numbered circuits are alike on purpose.
  if (/^\d+$/.test(a + b)) return false;
  return (a.length <= 1 && b.length <= 1) || (b.length === 2 && a === b[1]! + b[0]!);
}
