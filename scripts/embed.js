// Turns the dashboard and the Redis script into modules, so that they need no file access at run
// time and survive a bundler.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const inLib = (path) => fileURLToPath(new URL(`../lib/${path}`, import.meta.url));
const read = (path) => readFileSync(inLib(path), 'utf8').replaceAll('\r\n', '\n');
const hash = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

function writeModule(path, texts) {
  const lines = Object.entries(texts).map(
    ([name, text]) => `export const ${name}: string = ${JSON.stringify(text)};\n`,
  );
  writeFileSync(inLib(path), lines.join(''));
}

const bundle = await build({ input: inLib('admin/dashboard/main.js'), write: false });
const script = bundle.output[0].code;
const style = read('admin/dashboard/style.css').replaceAll(/@import '(.+)';/g, (_, path) =>
  read(`admin/dashboard/${path}`),
);

writeModule('admin/dashboard.generated.ts', {
  PAGE: read('admin/dashboard/index.html')
    .replace('<link rel="stylesheet" href="style.css" />', () => `<style>${style}</style>`)
    .replace(' src="main.js">', () => `>${script}`),
  PAGE_POLICY: [
    "default-src 'none'",
    `script-src ${hash(script)}`,
    `style-src ${hash(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
});

writeModule('redis/fleet.generated.ts', {
  SCRIPT: ['state', 'history', 'upkeep', 'votes', 'probes', 'actions', 'main']
    .map((part) => read(`redis/script/${part}.lua`))
    .join('\n'),
  QUOTA_SCRIPT: read('redis/script/quota.lua'),
});
