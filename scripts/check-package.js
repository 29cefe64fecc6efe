// Checks the package as users get it: its manifest, its types, and apps on each major version of
// Nest. Arguments name folders with a `node` to run those on. `APPS=nest-10` picks one app.
import { delimiter, dirname, join } from 'node:path';
import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import {
  CONSUMERS,
  copyOf,
  createApp,
  installConsumer,
  installLocked,
  installNewest,
  npm,
  pack,
} from './consumers.js';

const nodes = process.argv.length > 2 ? process.argv.slice(2) : [dirname(process.execPath)];
const apps = process.env.APPS?.split(',') ?? CONSUMERS;

function test(folder, node, title) {
  const version = execFileSync(join(node, 'node'), ['--version'], { encoding: 'utf8' }).trim();
  console.log(`\n${title}, on Node ${version}`);
  npm(folder, ['test'], { ...process.env, PATH: node + delimiter + process.env.PATH });
}

const tarball = pack();
npm('.', ['exec', '--no', '--', 'publint', 'run', '--strict', tarball]);
npm('.', ['exec', '--no', '--', 'attw', '--format', 'ascii', tarball]);
test(installLocked(copyOf('types'), tarball), nodes[0], 'The types');

const fromGit = pack(`git+${pathToFileURL(process.cwd()).href}`);
for (const name of apps) {
  const locked = installLocked(createApp(name, { peers: true }), tarball);
  test(locked, nodes[0], `${name} as locked, by npm`);

  const newest = installNewest(createApp(name, { peers: true }), tarball);
  test(newest, nodes.at(-1), `${name} at its newest, by pnpm`);

  const bare = installConsumer(name, fromGit);
  for (const node of nodes) test(bare, node, `${name} with no optional peer, from git`);
}
