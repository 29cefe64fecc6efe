import { existsSync, readFileSync } from 'node:fs';

it('brings no optional peer along', () => {
  const manifest = readFileSync('node_modules/nestjs-circuit-breaker/package.json', 'utf8');
  const peers = Object.keys(JSON.parse(manifest).peerDependenciesMeta);
  expect(peers).toContain('@nestjs/terminus');
  expect(peers.filter((peer) => existsSync(`node_modules/${peer}`))).toEqual([]);
});
