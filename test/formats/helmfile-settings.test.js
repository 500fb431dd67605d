import { expect } from 'vitest';
import { findingsOf } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');

const WORKLOAD = `apiVersion: apps/v1
kind: Deployment
metadata: { name: buoy }
spec:
  {{ with .Values.strategy }}strategy: { type: {{ . }} }{{ end }}
  selector: { matchLabels: { app: buoy } }
  template:
    metadata: { labels: { app: buoy } }
    spec: { containers: [{ name: main, image: "buoy:{{ .Values.tag }}" }] }
`;

/** The report on one edit of a project whose release has these further lines. */
async function reportOn(lines, edit, files = {}, top = '') {
  const box = await sandbox();
  box.write({
    'helmfile.yaml.gotmpl': `${top}releases:\n- name: buoy\n  chart: ./chart\n  values: [own.yaml]\n  ${lines}\n`,
    'own.yaml': 'tag: one\n',
    'chart/Chart.yaml': 'apiVersion: v2\nname: buoy\nversion: 1.0.0\n',
    'chart/templates/workload.yaml': WORKLOAD,
    ...files,
  });
  box.commit();
  box.edit(...edit);
  return box.json('diff --base HEAD --fail-on none');
}

const warningsOn = async (...settings) =>
  findingsOf(await reportOn(...settings))
    .filter(({ severity }) => severity !== 'note')
    .map(({ message }) => message)
    .join('\n');
const NEW_TAG = ['own.yaml', 'one', 'two'];

helmTest('a setting that is neither modelled nor idle is named', async () => {
  expect(await warningsOn('updateStrategy: reinstallIfForbidden', NEW_TAG)).toMatch('updateStrategy');
  expect(await warningsOn('', NEW_TAG, {}, 'helmDefaults: { later: 1 }\n')).toMatch('helmDefaults.later');
  expect(await warningsOn('', NEW_TAG, {}, 'helmDefaults: { args: [--no-hooks] }\n')).toMatch('helmDefaults.args');
  expect(await warningsOn('wait: true', NEW_TAG, {}, 'helmDefaults: { args: [--timeout, 9s] }\n')).toBe('');
});

helmTest('a hook is reported when it or its script changes, and only then', async () => {
  const [hook, files] = ['hooks: [{ events: [presync], command: ./prepare.sh }]', { 'prepare.sh': 'echo one\n' }];
  expect(await warningsOn(hook, NEW_TAG, files)).toBe('');
  expect(await warningsOn(hook, ['prepare.sh', 'one', 'two'], files)).toMatch('its hooks');
  expect(await warningsOn(hook, ['helmfile.yaml.gotmpl', 'presync', 'postsync'], files)).toMatch('its hooks');
});

helmTest('a release is applied server-side unless it opts out', async () => {
  const edit = ['own.yaml', 'tag:', 'strategy: Recreate\ntag:'];
  expect(await warningsOn('', edit)).toMatch(/strategy/);
  expect(await warningsOn('serverSide: "false"', edit)).toBe('');
});

helmTest('under reuseValues, a value that is dropped stays', async () => {
  const changed = async (lines) =>
    (await reportOn(lines, ['own.yaml', 'tag', 'other'])).targets.flatMap((target) => target.changed);
  expect(await changed('')).toHaveLength(1);
  expect(await changed('reuseValues: true')).toEqual([]);
});

helmTest('a branch on an unknown is compared also where the namespace is unknown', async () => {
  const lines = `namespace: {{ env "SPACE" | default "sea" }}
  {{ if env "BIG" }}
  set: [{ name: size, value: small }]
  {{ end }}`;
  expect(await warningsOn(lines, NEW_TAG)).toBe('');
  expect(await warningsOn(lines, ['helmfile.yaml.gotmpl', 'small', 'large'])).toMatch('one of its values');
});

helmTest('a changed condition inside one release is reported for that release alone', async () => {
  const lines = `set:\n  {{ if env "BIG" }}\n  - { name: size, value: big }\n  {{ end }}\n- name: mast\n  chart: ./chart`;
  const warnings = await warningsOn(lines, ['helmfile.yaml.gotmpl', 'BIG', 'HUGE']);
  expect(warnings).toMatch('release buoy, a condition on env HUGE,');
  expect(warnings).not.toMatch('mast');
});

helmTest("a variable's default warns only where the render does not show it", async () => {
  const set = 'set: [{ name: tag, value: {{ env "TAG" | default "old" }} }]';
  const edit = ['helmfile.yaml.gotmpl', '"old"', '"new"'];
  expect(await warningsOn(set, edit)).toBe('');
  expect(await warningsOn(`{{ if env "BIG" }}\n  ${set}\n  {{ end }}`, edit)).toMatch('one of its values');
});
