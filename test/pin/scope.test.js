// A command moves only what it was asked to, verifies each version that it arrives at, and reports on what it locks.
import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { applicationWith, CHART_VERSIONS, publishCharts } from '../support/charts.js';
import { ids, rulesOf, sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const helmTest = testWith('helm');

const listing = (...entries) => `resources:\n${entries.map((entry) => `- ${entry}\n`).join('')}`;
const object = (kind, name) => `apiVersion: v1\nkind: ${kind}\nmetadata: { name: ${name} }\n`;
const CLAIM = object('PersistentVolumeClaim', 'data');
const reportOf = ({ targets }, path) => targets.find((target) => target.path === path);

/** Each addon has a claim until v2.0.0. */
function publish(box, name, more = '') {
  const at = (version) => `${object('ConfigMap', name)}data: { at: ${version}${more} }\n`;
  const claim = `---\n${object('PersistentVolumeClaim', name)}`;
  box.publish(name, {
    'v1.0.0': { 'install.yaml': at('v1.0.0') + claim },
    'v1.1.0': { 'install.yaml': at('v1.1.0') + claim },
    'v2.0.0': { 'install.yaml': at('v2.0.0') },
  });
}

async function overlays(...addons) {
  const box = await sandbox();
  for (const name of addons) publish(box, name);
  box.write({
    'base/kustomization.yaml': listing(...addons.map((name) => box.raw(name, 'v1.0.0'))),
    'dev/kustomization.yaml': listing('../base'),
    'prod/kustomization.yaml': listing('../base'),
  });
  await box.ok('pin .');
  box.commit();
  return box;
}

function retag(box, name, version) {
  box.route(box.raw(name, version), (_request, response) => response.end(object('ConfigMap', 'swapped')));
}

describe('a URL of this repository', () => {
  async function ownRepository(url) {
    const box = await sandbox();
    publish(box, 'buoy');
    const parts = {
      'parts/web/kustomization.yaml': listing('claim.yaml', box.raw('buoy', 'v1.0.0')),
      'parts/web/claim.yaml': CLAIM,
    };
    box.publish('fleet', { 'v1.0.0': parts });
    box.git('remote', 'add', 'origin', `${box.forge.url}/harbour/fleet.git`);
    box.write({ ...parts, 'apps/web/kustomization.yaml': `namePrefix: web-\n${listing(url(box))}` }).commit();
    return box;
  }
  const FORMS = {
    'a git base on main': (box) => box.base('fleet', 'main', 'parts/web'),
    'a git base with no ref': (box) => `${box.forge.url}/harbour/fleet.git//parts/web`,
    'a raw file': (box) => box.raw('fleet', 'main', 'parts/web/claim.yaml'),
  };

  test.for(Object.keys(FORMS))('%s keeps tracking its branch, and the gate sees through it', async (form) => {
    const box = await ownRepository(FORMS[form]);
    const written = box.read('apps/web/kustomization.yaml');
    for (const line of ['pin .', 'pin apps/web', 'update apps/web']) {
      expect(rulesOf(reportOf(await box.json(line), 'apps/web')), line).toContain('floating');
      expect(box.read('apps/web/kustomization.yaml'), line).toBe(written);
    }
    box.commit();
    box.write({ 'parts/web/claim.yaml': object('ConfigMap', 'other') });
    const gate = await box.json('diff --base HEAD --fail-on error', 1);
    expect(ids(reportOf(gate, 'apps/web').removed)).toEqual(['PersistentVolumeClaim/web-data']);
    box.remove('parts');
    expect(rulesOf(reportOf(await box.json('diff --base HEAD --fail-on error', 1), 'apps/web'))).toContain(
      'build-broken',
    );
  });

  test('a pin of the directory behind it reports on the kustomization that loads it', async () => {
    const box = await ownRepository(FORMS['a git base on main']);
    const result = await box.json('pin --version 1.1.0 parts/web');
    expect(ids(reportOf(result, 'apps/web').changed)).toEqual(['ConfigMap/web-buoy']);
  });

  test('is frozen where its addon is named', async () => {
    const box = await ownRepository(FORMS['a git base on main']);
    await box.ok('pin --addon fleet apps/web');
    expect(box.read('apps/web/kustomization.yaml')).toContain('ref=v1.0.0');
  });
});

async function withCharts(filesFor) {
  const box = await sandbox();
  box.write(filesFor(publishCharts(box, { buoy: CHART_VERSIONS }))).commit();
  return box;
}

const helmfile = (url, head, version) =>
  `${head}\n---\nrepositories: [{ name: tide, url: "${url}" }]\nreleases:\n- name: buoy\n  namespace: sea\n  chart: tide/buoy\n  version: ${version}\n`;

describe('a helmfile with a lock for each environment', () => {
  const withLocks = (locks) =>
    withCharts((url) => ({
      'helmfile.yaml.gotmpl': helmfile(
        url,
        'environments: { dev: {}, prod: {} }\n---\nlockFilePath: "{{ .Environment.Name }}.lock"',
        '">=1.0.0"',
      ),
      ...Object.fromEntries(
        Object.entries(locks).map(([name, version]) => [
          `${name}.lock`,
          `dependencies:\n- { name: buoy, repository: "${url}", version: ${version} }\n`,
        ]),
      ),
    }));

  helmTest('keeps the version of each, and then passes check', async () => {
    const box = await withLocks({ dev: '1.1.0', prod: '1.0.0' });
    expect((await box.json('pin .')).files).toEqual([{ action: 'create', path: 'addonpin.lock' }]);
    await box.ok('check');
  });

  helmTest('is not frozen for an environment that lacks its lock', async () => {
    const result = await (await withLocks({ prod: '1.0.0' })).json('pin .');
    expect(result.files).toEqual([{ action: 'create', path: 'addonpin.lock' }]);
    expect(rulesOf(result.targets[0])).toContain('floating');
  });
});

describe('one file of versions', () => {
  const both = (name, text) => ({ [`dev/${name}`]: text, [`prod/${name}`]: text });
  const release = (url, version) =>
    `resource "helm_release" "buoy" {\n  name = "buoy"\n  repository = "${url}"\n  chart = "buoy"\n  version = ${version}\n}\n`;
  const FROM_FILE = 'yamldecode(file("${path.module}/../versions.yaml")).buoy';
  const fromValues = (url) => helmfile(url, 'values: [../versions.yaml]', '{{ .Values.buoy }}');
  const FORMS = {
    Terraform: (url) => ({
      ...both('main.tf', release(url, FROM_FILE)),
      'versions.yaml': 'buoy: 1.0.0\n',
    }),
    helmfiles: (url) => ({ ...both('helmfile.yaml.gotmpl', fromValues(url)), 'versions.yaml': 'buoy: 1.0.0\n' }),
    'helmfiles below one parent': (url) => ({
      ...both('helmfile.yaml.gotmpl', fromValues(url)),
      'helmfile.yaml': 'helmfiles: [dev/helmfile.yaml.gotmpl, prod/helmfile.yaml.gotmpl]\n',
      'versions.yaml': 'buoy: 1.0.0\n',
    }),
    'helmfiles that use readFile': (url) => ({
      ...both('helmfile.yaml.gotmpl', helmfile(url, '', '{{ (readFile "../versions.yaml" | fromYaml).buoy }}')),
      'versions.yaml': 'buoy: 1.0.0\n',
    }),
    'a helmfile and Terraform': (url) => ({
      'dev/helmfile.yaml.gotmpl': fromValues(url),
      'prod/main.tf': release(url, FROM_FILE),
      'versions.yaml': 'buoy: 1.0.0\n',
    }),
  };

  helmTest('a linked Terraform file: dev does not move prod', async () => {
    const box = await withCharts((url) => ({
      ...both('main.tf', release(url, 'local.buoy')),
      'shared/versions.tf': 'locals {\n  buoy = "1.0.0"\n}\n',
    }));
    for (const dir of ['dev', 'prod']) fs.symlinkSync('../shared/versions.tf', `${box.root}/${dir}/versions.tf`);
    await box.refuses('pin --version 1.1.0 dev', /is a symbolic link/);
  });

  helmTest('a base of two helmfiles: dev does not move prod', async () => {
    const box = await withCharts((url) => ({
      ...both('helmfile.yaml', 'bases: [../releases.yaml]\n'),
      'releases.yaml': helmfile(url, '', '1.0.0'),
    }));
    await box.refuses('pin --version 1.1.0 dev', /would also move prod/);
  });

  for (const [form, files] of Object.entries(FORMS)) {
    helmTest(`${form}: dev moves only together with prod`, async () => {
      const box = await withCharts(files);
      await box.refuses('pin --version 1.1.0 dev', /would also move prod/);
      await box.refuses('update --level minor dev', /would also move prod/);
      await box.ok('pin --version 1.1.0 dev prod --dry-run');
      await box.ok('update --level minor');
      expect(box.read('versions.yaml')).toBe('buoy: 1.1.0\n');
    });
  }
});

describe('arriving at a locked version whose content has changed', () => {
  async function retagged() {
    const box = await overlays('buoy');
    await box.ok('pin --version 1.1.0 dev');
    box.commit();
    return box;
  }

  test('is refused for unpin, until it is accepted', async () => {
    const box = await retagged();
    retag(box, 'buoy', 'v1.0.0');
    await box.refuses('unpin dev --accept downgrade --accept data-loss', /--accept upstream-changed/);
    await box.ok('unpin dev --accept downgrade --accept data-loss --accept upstream-changed');
    await box.ok('check');
  });

  test.for(['promote dev prod', 'update --level minor prod', 'pin --version 1.1.0 base'])(
    'is refused for %s',
    async (line) => {
      const box = await retagged();
      retag(box, 'buoy', 'v1.1.0');
      await box.refuses(`${line} --accept data-loss`, /--accept upstream-changed/);
    },
  );

  test('is refused for finish, and for sync after an edit by hand', async () => {
    const box = await retagged();
    await box.ok('promote dev prod');
    box.commit();
    retag(box, 'buoy', 'v1.1.0');
    await box.refuses('finish', /--accept upstream-changed/);
    box.edit('base/kustomization.yaml', 'v1.0.0', 'v1.1.0');
    await box.refuses('sync', /--accept upstream-changed/);
    expect((await box.json('sync --accept upstream-changed')).verdict).not.toBe('clear');
  });
});

describe('sync after an edit by hand', () => {
  test.for(['pin .', 'pin --version 2.0.0 base'])('%s reports on the edit that it locks', async (line) => {
    const box = await overlays('buoy');
    box.edit('base/kustomization.yaml', 'v1.0.0', 'v2.0.0');
    expect((await box.json(line)).verdict).toBe('blocked');
  });

  test.for([0, 1, 3])('reports the claim that is lost, %i commits later', async (commits) => {
    const box = await overlays('buoy');
    box.edit('base/kustomization.yaml', 'v1.0.0', 'v2.0.0');
    for (let count = 0; count < commits; count++) box.commit();
    expect(await box.json('sync --fail-on error', 1)).toMatchObject({ verdict: 'blocked', written: false });
    const result = await box.json('sync');
    expect(result).toMatchObject({ verdict: 'blocked', written: true });
    expect(ids(reportOf(result, 'prod').removed)).toEqual(['PersistentVolumeClaim/buoy']);
    await box.ok('check');
  });

  test('is not clear where no commit has the earlier version', async () => {
    const box = await overlays('buoy');
    box.edit('base/kustomization.yaml', 'v1.0.0', 'v2.0.0');
    box.git('commit', '--quiet', '--all', '--amend', '--no-edit');
    const result = await box.json('sync');
    expect([result.verdict, rulesOf(result)]).toEqual(['review', ['unproven']]);
  });

  helmTest('reports an edit to a version that another target has locked', async () => {
    const application = (url, name, version) =>
      applicationWith(`  source: { repoURL: "${url}", chart: buoy, targetRevision: ${version} }\n`, name);
    const box = await withCharts((url) => ({
      'a.yaml': application(url, 'a', '1.0.0'),
      'b.yaml': application(url, 'b', '1.0.0'),
      'c.yaml': application(url, 'c', '2.0.0'),
    }));
    await box.ok('pin .');
    box.commit();
    box.edit('a.yaml', '1.0.0', '2.0.0');
    expect((await box.json('sync')).targets.map(({ removed }) => ids(removed))).toEqual([['Service/a-gauges']]);
  });
});

describe("merging the end of one rollout with another addon's canary", () => {
  async function merged(first, second) {
    const box = await overlays('buoy', 'mast');
    await box.ok('pin --addon buoy --version 1.1.0 dev prod');
    const start = box.commit();
    for (const [branch, line] of Object.entries({ finish: 'finish', canary: 'pin --addon mast --version 1.1.0 dev' })) {
      box.git('checkout', '--quiet', '-b', branch, start);
      await box.ok(line);
      box.commit();
    }
    box.git('checkout', '--quiet', first);
    await box.exec('git', ['merge', '--no-edit', second]);
    return box;
  }

  test.for([
    ['finish', 'canary'],
    ['canary', 'finish'],
  ])('keeps both: %s, then %s', async ([first, second]) => {
    const box = await merged(first, second);
    await box.ok('sync');
    const versionsIn = async (dir) => (await box.build(dir)).match(/v1\.\d\.0/g);
    expect([await versionsIn('dev'), await versionsIn('prod')]).toEqual([
      ['v1.1.0', 'v1.1.0'],
      ['v1.1.0', 'v1.0.0'],
    ]);
    await box.ok('check');
  });

  test('fails check where the conflict was settled by deleting the copy', async () => {
    const box = await merged('finish', 'canary');
    box.git('rm', '--quiet', 'dev/base/kustomization.yaml');
    expect((await box.json('sync')).verdict).toBe('blocked');
    expect(rulesOf(await box.json('check', 1))).toEqual(['split-diverged']);
  });
});
