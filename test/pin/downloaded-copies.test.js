import { expect, test } from 'vitest';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

async function withCopy(change = (text) => text) {
  const box = await sandbox('buoy');
  const url = box.raw('buoy', 'v1.0.0');
  const text = await (await fetch(url)).text();
  box.write({
    'base/kustomization.yaml': 'namespace: sea\nresources:\n- download.yaml # by hand\n',
    'base/download.yaml': change(text),
    'dev/kustomization.yaml': 'resources: [../base]\n',
  });
  return { box, url };
}

renderTest('a copy that was saved with CRLF and a BOM is adopted, and then moves as a vendored one', async () => {
  const { box, url } = await withCopy((text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`);
  const before = await box.build('dev');
  await box.ok(`pin --url ${url} base/download.yaml`);
  expect(await box.build('dev')).toBe(before);
  expect(box.read('base/kustomization.yaml')).toMatch('- vendor/buoy/v1.0.0 # by hand\n');
  expect(box.names('base')).not.toContain('base/download.yaml');
  await box.ok('check');
  await box.ok('pin --version 1.1.0 dev');
  expect((await box.json('list dev')).references).toMatchObject([{ version: 'v1.1.0', vendored: true }]);
});

test('an edited copy is refused with the lines that differ', async () => {
  const { box, url } = await withCopy((text) => `# Ours\n${text}`);
  await box.refuses(`pin --url ${url} base/download.yaml`, /differs[^]*\+ 1: # Ours/);
});

test('the lines of a Secret are left out of the difference', async () => {
  const secret = '---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: swordfish}\n';
  const { box, url } = await withCopy((text) => text + secret);
  const result = await box.exits(2, `pin --url ${url} base/download.yaml`);
  expect(JSON.stringify(result)).toMatch('in a Secret');
  expect(JSON.stringify(result)).not.toMatch('swordfish');
});

test('a copy that no kustomization lists is refused', async () => {
  const { box, url } = await withCopy();
  box.write({ 'loose.yaml': box.read('base/download.yaml') });
  await box.refuses(`pin --url ${url} loose.yaml`, /List it in a kustomization/);
});
