import { expect, test } from 'vitest';
import { appliedBy } from '../../src/kube/deployer.ts';
import { imagesOf } from '../../src/kube/images.ts';
import { buildReport } from '../../src/report/report.ts';

const pod = (container) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'a' },
  spec: { containers: [{ name: 'a', ...container }] },
});

test.for([
  ['a field of a custom resource', { spec: { db: { imageName: 'sea/db:16' } } }, ['sea/db:16']],
  ['a flag', pod({ args: ['--reloader=quay.io/sea/reload:v1.2.0'] }), ['quay.io/sea/reload:v1.2.0']],
  ['the word after a flag', pod({ command: ['run', '--engine-image', 'sea/engine:v1'] }), ['sea/engine:v1']],
  ['a variable', pod({ env: [{ name: 'RELATED_IMAGE_DB', value: 'sea/db:16' }] }), ['sea/db:16']],
  ['a taint, an address and a URL', pod({ args: ['--a=sea.test/gpu:NoSchedule', 'db:5432', 'http://a.b/c:1.2'] }), []],
  ['a repository whose tag is set elsewhere', { spec: { image: 'quay.io/sea/db', version: 'v1' } }, []],
  ['Helm values', { spec: { values: { image: 'sea/db:16' } } }, []],
  ['a credential', pod({ env: [{ name: 'IMAGE_PULL_TOKEN', value: 'sea/robot:hunter2' }] }), []],
])('the images in %s', ([, body, expected]) => {
  expect(imagesOf(body)).toEqual(expected);
});

test.for([
  ['quay.io/quay.io/sea/db:2', /a second registry that is put in front of quay\.io/],
  ['mirror.test/quay.io/sea/db:2', /a registry that is new/],
])('quay.io/sea/db becomes %s', ([image, expected]) => {
  const sides = { before: appliedBy([pod({ image: 'quay.io/sea/db:1' })]), after: appliedBy([pod({ image })]) };
  expect(buildReport('app', sides, {}).findings.map(({ message }) => message)).toEqual([
    expect.stringMatching(expected),
  ]);
});
