import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { runProgram } from '../support/child.js';

it('leaves no warning and no handle after 200 apps, so that the process exits', async () => {
  const child = await runProgram('many-apps');
  const ended = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'exit')]);
  expect(ended).toEqual(['200\n', '', [0, null]]);
});

it('lets the process exit with a registry that has no app', async () => {
  const child = await runProgram('lone-registry');
  const ended = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'exit')]);
  expect(ended).toEqual(['open\n', '', [0, null]]);
});
