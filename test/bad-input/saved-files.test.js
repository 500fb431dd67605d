import { expect, test } from 'vitest';
import { applicationWith } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';
import { MODULE, withModule } from '../support/terraform.js';

const TFVARS = 'infra/dev/terraform/blueprint.tfvars';

const HABITS = {
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'a byte order mark': (text) => `\uFEFF${text}`,
  'no final newline': (text) => text.trimEnd(),
  'trailing blanks': (text) => text.replaceAll('\n', ' \t\n'),
  'comments and blank lines': (text) => `# Grüße 🌊\n\n${text}\n\n# The end.\n`,
};

test.for(Object.keys(HABITS))('every kind of file reads the same with %s, and is edited in place', async (habit) => {
  const { box, repo, add } = await withModule();
  await add('kelp', '--pattern C --version 1.0.0');
  const flux = (kind, spec) =>
    `apiVersion: helm.toolkit.fluxcd.io/v2\nkind: ${kind}\nmetadata:\n  name: reef\nspec:\n${spec}`;
  box.write({
    '.addonpinrc': 'ranges:\n  - range: <2\n',
    'base/kustomization.yaml': `resources:\n  - ${box.raw('buoy', 'v1.0.0')}\n`,
    'app.yaml': applicationWith(`  source:\n    repoURL: ${repo}\n    chart: buoy\n    targetRevision: 1.0.0\n`),
    'repository.yaml': flux('HelmRepository', `  url: ${repo}\n`),
    'release.yaml': flux(
      'HelmRelease',
      '  chart:\n    spec:\n      sourceRef: { kind: HelmRepository, name: reef }\n      chart: buoy\n      version: 1.0.0\n',
    ),
    [TFVARS]: 'enable_kelp = true\nkelp_version = "1.0.0"\n',
  });
  await box.ok('sync');
  const options = box.onlyWith('git');
  const saved = (files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [name, HABITS[habit](text)]));
  const listed = async () => (await box.json('list')).references.map(({ line: _line, ...rest }) => rest);
  const [clean, references] = [box.files(), await listed()];
  await box.ok('update --accept unproven', options);
  const { 'addonpin.lock': lock, ...updated } = box.files();
  expect(
    [`${MODULE}/variables.tf`, TFVARS, 'app.yaml', 'release.yaml', 'base/kustomization.yaml'].filter(
      (name) => !updated[name].includes('1.1.0'),
    ),
  ).toEqual([]);

  box.write(saved(clean));
  expect(await listed()).toEqual(references);
  expect((await box.json('check --offline')).findings).toEqual([]);
  await box.ok('update --accept unproven', options);
  expect(box.files()).toMatchObject(saved(updated));
  expect(box.read('addonpin.lock').replaceAll('\r', '')).toBe(lock);
});

test.for(['kustomization.yaml', '.addonpinrc', 'addonpin.lock', 'app.yaml'])(
  '%s in UTF-16 is refused with the cause',
  async (name) => {
    const box = await sandbox();
    const text = applicationWith(
      '  source: { repoURL: "https://charts.example", chart: buoy, targetRevision: 1.0.0 }\n',
    );
    box.write({ [name]: Buffer.from(`\uFEFF${text}`, 'utf16le') });
    await box.refuses('list', new RegExp(`${name}.*not UTF-8`));
  },
);
