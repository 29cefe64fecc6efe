// Checks the tarball as users get it: its manifest, its types, and the main job on Nest 11 and 12.
import { CONSUMERS, installConsumer, npm, pack } from './consumers.js';

const tarball = pack();
npm('.', 'exec', '--no', '--', 'publint', 'run', '--strict', tarball);
npm('.', 'exec', '--no', '--', 'attw', '--format', 'ascii', tarball);
for (const name of ['types', ...CONSUMERS]) npm(installConsumer(name, tarball), 'test');
