// Compiles the TypeScript in the README and the docs against the built package. A page's blocks
// make one module, with what they take for granted in a comment that starts with "<!-- given".
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';

const OUT = 'build/docs';
const CODE = /^(?:```ts\n([^]*?)^```|<!-- given\n([^]*?)^-->)/gm;

const pages = readdirSync('docs').filter((file) => file.endsWith('.md'));
rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT, { recursive: true });
for (const page of ['README.md', ...pages.map((file) => `docs/${file}`)]) {
  const blocks = [...readFileSync(page, 'utf8').matchAll(CODE)].map(
    ([, shown, given]) => shown ?? given,
  );
  writeFileSync(`${OUT}/${basename(page, '.md')}.ts`, blocks.join('\n'));
}

const compilerOptions = { noUnusedLocals: false };
const config = { extends: '../../tsconfig.json', compilerOptions, include: ['.'], exclude: [] };
writeFileSync(`${OUT}/tsconfig.json`, JSON.stringify(config));
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', OUT], {
  stdio: 'inherit',
});
