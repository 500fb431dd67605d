import * as v from 'valibot';
import { expect, test } from 'vitest';
import { localContent } from '../../src/engines/render.ts';
import { argoSettings } from '../../src/gitops/argocd/deployments.ts';
import { applicationSchema } from '../../src/gitops/argocd/sources.ts';
import { sourceSettings } from '../../src/engines/argocd/settings.ts';
import { viewOf } from '../../src/project/project.ts';
import { MemoryTree } from '../../src/tree/memory-tree.ts';

function settingsOf(files, source, spec = {}) {
  const tree = new MemoryTree(new Map(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)])));
  const application = v.parse(applicationSchema, { metadata: { name: 'buoy' }, spec });
  return sourceSettings(localContent(viewOf(tree), 'app'), argoSettings(source, application, { dir: 'app' }));
}

const CHART = { 'app/Chart.yaml': '' };
const BOTH = { ...CHART, 'app/kustomization.yaml': '' };

test.for([
  ['helm', CHART, { directory: { recurse: false, jsonnet: { libs: [] } } }],
  ['helm', CHART, { kustomize: { images: [], forceCommonLabels: true }, helm: { releaseName: 'a' } }],
  ['directory', CHART, { directory: { exclude: 'Chart.yaml' } }],
  ['kustomize', BOTH, {}],
  ['kustomize', BOTH, { helm: { values: '', skipCrds: false } }],
  ['helm', BOTH, { helm: { skipCrds: true } }],
  ['helm', { ...BOTH, 'app/.argocd-source.yaml': 'helm: {}' }, {}],
  ['directory', { 'app/sub/Chart.yaml': '' }, { helm: {} }],
])('Argo CD takes %s for %j with %j', ([tool, files, source]) => {
  expect(settingsOf(files, source).tool).toBe(tool);
});

test("the hydrator's dry source keeps settings that are all zero", () => {
  const source = { directory: { recurse: false } };
  expect(settingsOf(CHART, source, { sourceHydrator: { drySource: source } }).tool).toBe('directory');
});

test('numbers in .argocd-source.yaml keep their text, except among Helm values', () => {
  const override = 'helm:\n  kubeVersion: 1.30\n  parameters: [{ name: tag, value: 1.10 }]\n  valuesObject: { n: 2 }\n';
  const settings = settingsOf({ ...CHART, 'app/.argocd-source.yaml': override }, {});
  expect(settings).toMatchObject({ kubeVersion: '1.30', parameters: [{ name: 'tag', value: '1.10' }] });
  expect(settings.values[0].bytes.toString()).toMatch(/: 2\n/);
});

const VALUES = ['envs/a.yaml', 'envs/n/c.yaml', 'envs/z.yaml', 'envs/z.txt', 'app/buoy-1.yaml'];
const filesFor = (helm) =>
  settingsOf({ ...CHART, ...Object.fromEntries(VALUES.map((name) => [name, ''])) }, { helm }).values.map(
    ({ source }) => source,
  );

test.for([
  [['../envs/**/*.yaml'], ['envs/a.yaml', 'envs/z.yaml', 'envs/n/c.yaml']],
  [
    ['/envs/*.yaml', '../envs/a.yaml'],
    ['envs/z.yaml', 'envs/a.yaml'],
  ],
  [
    ['/*/[!a].yaml', '/envs/?.yaml'],
    ['envs/z.yaml', 'envs/a.yaml'],
  ],
  [['$ARGOCD_APP_NAME-*.yaml'], ['app/buoy-1.yaml']],
])('the valueFiles %j are %j', ([valueFiles, expected]) => {
  expect(filesFor({ valueFiles })).toEqual(expected);
});

test('a pattern that matches nothing fails, unless missing files are ignored', () => {
  expect(() => filesFor({ valueFiles: ['none/*.yaml'] })).toThrow(/matches no file/);
  expect(filesFor({ valueFiles: ['none/*.yaml'], ignoreMissingValueFiles: true })).toEqual([]);
});
