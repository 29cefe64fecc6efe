// Checks the links in the README and the docs, and compiles their TypeScript against the built
// package.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { brokenLinks } from './broken-links.js';
import { codeOf, TESTING_GUIDE } from './doc-code.js';

const OUT = 'build/docs';

const manual = readdirSync('docs', { recursive: true, encoding: 'utf8' })
  .map((file) => `docs/${file}`)
  .filter((file) => file.endsWith('.md') && !file.startsWith('docs/api/'));
const pages = ['README.md', 'CHANGELOG.md', ...manual];

for (const page of pages) {
  for (const problem of brokenLinks(page)) {
    console.error(`${page}: ${problem}`);
    process.exitCode = 1;
  }
}

rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT, { recursive: true });
for (const page of pages.filter((page) => page !== TESTING_GUIDE)) {
  writeFileSync(`${OUT}/${page.replaceAll('/', '.')}.ts`, codeOf(page));
}

// Class fields work as in an app that `nest new` makes.
const compilerOptions = { noUnusedLocals: false, useDefineForClassFields: true };
const config = { extends: '../../tsconfig.json', compilerOptions, include: ['.'], exclude: [] };
writeFileSync(`${OUT}/tsconfig.json`, JSON.stringify(config));
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', OUT], {
  stdio: 'inherit',
});
