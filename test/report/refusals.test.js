import { expect } from 'vitest';
import { guardedObjects } from '../../src/engines/helm/guards.ts';
import { publishCharts } from '../support/charts.js';
import { documents, helmRelease, helmRepository } from '../support/flux.js';
import { CLI, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const test = testWith('helm');
const REFUSES = String.raw`{{ if eq .Chart.Version "2.0.0" }}{{ fail "########\n\n###### tide is gone ######" }}{{ end }}`;

async function withRelease(values) {
  const box = await sandbox();
  const url = publishCharts(box, { buoy: ['1.0.0', '1.1.0', '2.0.0'] }, { templates: { 'templates/b.yaml': REFUSES } });
  const { spec, ...release } = helmRelease('buoy', '1.0.0');
  box.write({
    'buoy.yaml': `${documents(helmRepository(url))}\n---\n${JSON.stringify({ ...release, spec: { ...spec, values } })}\n`,
  });
  box.commit();
  return box;
}

test('a refusal repeats its finding only where stderr is read apart from the report', async () => {
  const box = await withRelease({});
  const pin = (redirect) =>
    box.exec('sh', ['-c', `"$0" "$1" pin --version 2.0.0 buoy.yaml ${redirect}`, process.execPath, CLI]);
  const [apart, together] = [await pin(''), await pin('2>&1')];
  expect(apart.stderr).toContain('tide is gone');
  expect(together.stdout.match(/tide is gone/g)).toHaveLength(1);
  expect(together.stdout).toMatch(/refused for build-broken[^]*--accept build-broken/);
  expect(together.stdout).not.toContain('##');
});

test("a dry run's diff hides a credential under an innocent key", async () => {
  const box = await withRelease({ database: 'postgres://app:hunter2@db/app', id: `ghp_${'tide'.repeat(9)}` });
  const output = await box.ok('pin --version 1.1.0 --dry-run buoy.yaml');
  expect(output).toContain('postgres://app:(hidden)@db/app');
  expect(output).not.toContain('tidetide');
});

test('an object that is rendered only until lookup finds it is recognized, unless Helm keeps it', () => {
  const isDropped = (guard, annotations = '{}') => {
    const text = `{{ if ${guard} }}\nkind: Secret\nmetadata:\n  name: a\n  annotations: ${annotations}\n{{ end }}`;
    return guardedObjects(new Map([['chart/templates/a.yaml', Buffer.from(text)]]))[0].isDroppedOnceFound;
  };
  expect(isDropped('not (lookup "v1" "Secret" "sea" "a")')).toBe(true);
  expect(isDropped('not (lookup "v1" "Secret" "sea" "a")', '{ helm.sh/resource-policy: keep }')).toBe(false);
  expect(isDropped('not (lookup "v1" "Namespace" "" "sea")')).toBe(false);
});
