import { readFileSync } from 'node:fs';

export const majorVersionOf = (name: string): number =>
  parseInt(JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8')).version);
