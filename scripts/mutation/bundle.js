// Makes one module of the tests and the instrumented library, which is quick to load afresh.
import { readdirSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build } from 'rolldown';
import { files, folders } from '../../test/mutation.config.js';
import '../embed.js';

const tests = folders
  .flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`))
  .concat(files)
  .filter((file) => file.endsWith('.test.ts'));

const entry = tests.map((file) => `import './${file}';`).join('\n');

const plugin = {
  name: 'tests',
  resolveId(id) {
    if (id === 'entry') return resolve('entry');
    if (id === 'vitest') return { id: resolve('scripts/mutation/harness.js'), external: true };
    if (id.startsWith('nestjs-circuit-breaker')) {
      return resolve(id.replace('nestjs-circuit-breaker', 'lib'), 'index.ts');
    }
    return /^(?!@oxc-project)[@\w]/.test(id) ? { id, external: true } : null;
  },
  load: (id) => (id === resolve('entry') ? entry : null),
  transform: (code, id) =>
    id.endsWith('.test.ts')
      ? `import { startFile } from 'vitest'; startFile('${relative('.', id)}');\n${code}`
      : null,
};

await build({
  input: 'entry',
  platform: 'node',
  treeshake: false,
  plugins: [plugin],
  output: { file: 'tests.js', keepNames: true, codeSplitting: false },
});
