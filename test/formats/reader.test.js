import { expect, test } from 'vitest';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const OWN = 'https://forge.example/harbour/fleet.git';
const application = (source) => ({
  kind: 'Application',
  apiVersion: 'argoproj.io/v1alpha1',
  metadata: { name: 'buoy' },
  spec: { source },
});
const FLOATING = {
  'an Application': application({ repoURL: 'https://forge.example/harbour/buoy', path: '.', targetRevision: 'main' }),
  'a GitRepository': {
    kind: 'GitRepository',
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    metadata: { name: 'buoy' },
    spec: { url: 'https://forge.example/harbour/buoy', ref: { branch: 'main' } },
  },
};
const asBlock = (object, colon) =>
  Object.entries(object)
    .map(([key, value]) => `'${key}'${colon}${JSON.stringify(value)}\n`)
    .join('');
const SPELLINGS = {
  'one line of JSON': (object) => JSON.stringify(object),
  'JSON with escapes': (object) =>
    JSON.stringify(object).replace(
      /argoproj|fluxcd/,
      (word) => `\\u00${word.charCodeAt(0).toString(16)}${word.slice(1)}`,
    ),
  'a List': (object) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [object] }),
  'a typed list': ({ kind, apiVersion, ...item }) => JSON.stringify({ apiVersion, kind: `${kind}List`, items: [item] }),
  'quoted keys after a byte order mark': (object) => `\uFEFF${asBlock(object, ': ')}`,
  'white space around colons': (object) => asBlock(object, ' :\t'),
};

for (const [what, object] of Object.entries(FLOATING)) {
  test(`${what} is found however it is spelled`, async () => {
    const box = await sandbox();
    box.write(Object.fromEntries(Object.entries(SPELLINGS).map(([name, spell]) => [`${name}.yaml`, spell(object)])));
    const result = await box.json('check --offline', 1);
    expect(rulesOf(result)).toEqual(['floating']);
    expect(result.findings.map(({ file }) => file.replace('.yaml', '')).sort()).toEqual(Object.keys(SPELLINGS).sort());
  });
}

async function withOverride(repoURL) {
  const box = await sandbox('buoy');
  box.git('remote', 'add', 'origin', OWN);
  const items = [application({ repoURL, path: 'base', kustomize: { namePrefix: 'eu-' } })];
  return box.write({
    'base/kustomization.yaml': `namePrefix: us-\nresources:\n- ${box.raw('buoy', 'v1.0.0')}\n`,
    'dev/kustomization.yaml': 'resources: [../base]\n',
    'apps.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
}

renderTest('the proof applies the overrides of an Application in a List', async () => {
  await (await withOverride(OWN)).refuses('pin --version 2.0.0 dev', /proof failed. Application buoy/);
});

renderTest('the proof ignores an Application that deploys the same path of another repository', async () => {
  const box = await withOverride('https://forge.example/harbour/other.git');
  expect((await box.json('pin --version 2.0.0 dev')).unchanged).toEqual(['base']);
});
