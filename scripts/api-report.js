// Compares the built types with the reports in docs/api, or with --update rewrites those.
import { resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const localBuild = process.argv.includes('--update');

for (const entry of ['', 'admin', 'prometheus', 'opentelemetry', 'redis', 'bullmq']) {
  const types = resolve('dist/esm', entry, 'index.d.ts');
  const compilerOptions = { module: 'nodenext', strict: true, skipLibCheck: true, types: ['node'] };
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: entry || 'main',
        reportFolder: resolve('docs/api'),
        reportTempFolder: resolve('build/api'),
      },
    },
  });
  if (!Extractor.invoke(config, { localBuild }).succeeded) process.exitCode = 1;
}
if (process.exitCode) console.error('The public API has changed. If that is meant: npm run api');
