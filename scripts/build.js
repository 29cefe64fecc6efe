// Builds dist/ (CommonJS) and dist/esm/. Nest 11 under Jest can load only the first, and Nest 12
// needs the second; "module-sync" in package.json keeps Node from loading both.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import './embed.js';

const tsc = (...flags) =>
  execFileSync(
    process.execPath,
    ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.lib.json', ...flags],
    { stdio: 'inherit' },
  );

rmSync('dist', { recursive: true, force: true });
tsc('--outDir', 'dist/esm');
tsc('--outDir', 'dist', '--module', 'commonjs', '--moduleResolution', 'bundler');
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');
writeFileSync('dist/esm/package.json', '{ "type": "module" }\n');
