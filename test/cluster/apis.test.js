import { expect, test } from 'vitest';
import { servedKinds } from '../../src/kube/api-server/apis.ts';
import { sandbox } from '../support/sandbox.js';
import { startApiServer } from './api-server.js';

test('charts are told the very kinds that the server serves', async () => {
  const kubectl = await startApiServer(await sandbox());
  const get = async (path) => JSON.parse((await kubectl(`get --raw ${path}`)).stdout);
  const { minor } = await get('/version');
  // `kubectl api-resources` would leave out the versions that are not preferred, such as autoscaling/v1.
  const served = [];
  for (const version of (await kubectl('api-versions')).stdout.trim().split('\n')) {
    const { resources } = await get(version === 'v1' ? '/api/v1' : `/apis/${version}`);
    served.push(...resources.filter(({ name }) => !name.includes('/')).map(({ kind }) => `${version}/${kind}`));
  }
  expect(servedKinds(Number(minor)).sort()).toEqual(served.sort());
});
