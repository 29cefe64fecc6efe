import { readFileSync } from 'node:fs';

const CODE = /^(?: *```ts\n([^]*?)^ *```|<!-- given\n([^]*?)^-->)/gm;

/** Its examples are Jest tests, so `check:package` compiles and runs them in real apps. */
export const TESTING_GUIDE = 'docs/guides/testing.md';

/** A page's TypeScript as one module, with what it takes for granted in "<!-- given" comments. */
export const codeOf = (page) =>
  [...readFileSync(page, 'utf8').matchAll(CODE)]
    .map(([, shown, given]) => shown ?? given)
    .join('\n');
