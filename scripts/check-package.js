// Checks the package as users get it: its manifest, its types, and the main job on Nest 11 and 12,
// from the tarball and from the last commit. Arguments name folders with a `node` to run that on.
import { delimiter, dirname, join } from 'node:path';
import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { CONSUMERS, installConsumer, npm, pack } from './consumers.js';

const nodes = process.argv.length > 2 ? process.argv.slice(2) : [dirname(process.execPath)];

function test(folder, node, title) {
  const version = execFileSync(join(node, 'node'), ['--version'], { encoding: 'utf8' }).trim();
  console.log(`\n${title}, on Node ${version}`);
  npm(folder, ['test'], { ...process.env, PATH: node + delimiter + process.env.PATH });
}

const tarball = pack();
npm('.', ['exec', '--no', '--', 'publint', 'run', '--strict', tarball]);
npm('.', ['exec', '--no', '--', 'attw', '--format', 'ascii', tarball]);
test(installConsumer('types', tarball), nodes[0], 'The types');

const fromGit = pack(`git+${pathToFileURL(process.cwd()).href}`);
for (const name of CONSUMERS) {
  const folder = installConsumer(name, tarball);
  for (const node of nodes) test(folder, node, `${name} from the tarball`);
  test(installConsumer(name, fromGit), nodes[0], `${name} from git`);
}
