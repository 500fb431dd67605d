import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { sandbox } from '../support/sandbox.js';
import { MODULE, plannedBodies, withModule } from '../support/terraform.js';
import { testWith } from '../support/tools.js';

const tofuTest = testWith('tofu');

async function expectFormatted(box) {
  const { code, stdout } = await box.exec('tofu', ['fmt', '-check', '-diff', MODULE]);
  expect(code, stdout).toBe(0);
}

for (const pattern of ['A', 'B', 'C', 'D']) {
  tofuTest(`pattern ${pattern} is formatted, locked, and evaluates to the intended Application`, async () => {
    const { box, repo } = await withModule();
    const source =
      pattern === 'D'
        ? { repoURL: `${box.forge.url}/harbour/buoy.git`, path: 'deploy' }
        : { repoURL: repo, chart: 'kelp' };
    const where = pattern === 'D' ? '--path deploy' : '--chart kelp';
    const said = await box.ok(
      `add sea-kelp --pattern ${pattern} --repo ${source.repoURL.replace(/\.git$/, '')} ${where}`,
    );
    expect(said).toMatch('enable_sea_kelp = true');
    if (pattern !== 'A') {
      expect(box.read(`${MODULE}/variables.tf`)).toMatch(/"sea_kelp_version"[^}]*default += "2.0.0"/);
    }
    if (pattern === 'C') {
      box.write({ [`${MODULE}/helm-values/sea-kelp.yaml`]: 'depth: deep\nlimits: { list: [1, two] }\n' });
    }
    await expectFormatted(box);
    await box.ok('check');

    expect(await plannedBodies(box)).toEqual({});
    const { metadata, spec } = parse((await plannedBodies(box, '-var=enable_sea_kelp=true')).sea_kelp);
    const { helm, ...rest } = spec.source;
    expect(rest).toEqual({ ...source, targetRevision: 'v2.0.0' });
    expect(helm && parse(helm.values)).toEqual(
      pattern === 'C' ? { depth: 'deep', limits: { list: [1, 'two'] } } : undefined,
    );
    expect(metadata).toEqual({
      name: 'sea-kelp',
      namespace: 'argocd',
      finalizers: ['resources-finalizer.argocd.argoproj.io'],
    });
    expect(spec.destination).toEqual({ server: 'https://kubernetes.default.svc', namespace: 'sea-kelp-system' });
    expect(spec.syncPolicy.syncOptions).toEqual(['CreateNamespace=true', 'ServerSideApply=true']);
  });
}

tofuTest('the options reach the Application, and its CRDs go first', async () => {
  const { box, add } = await withModule();
  await add('kelp', '--pattern A');
  const options = '--crds buoy-crds --skip-crds --depends-on kelp --namespace bay --no-finalizer --server-side-diff';
  await add('buoy', `--pattern C --version 1.x ${options} --ignore-differences apps/Deployment/\${x}:/spec/replicas`);
  await expectFormatted(box);
  expect(box.read(`${MODULE}/argocd_addons.tf`)).toMatch(
    /"buoy" \{[^]*helm_release.argocd,\s+kubectl_manifest.kelp,\s+kubectl_manifest.buoy_crds,/,
  );
  const bodies = await plannedBodies(box, '-var=enable_buoy=true');
  expect(parse(bodies.buoy_crds).spec.source).toMatchObject({ chart: 'buoy-crds', targetRevision: '1.1.0' });
  const { metadata, spec } = parse(bodies.buoy);
  expect(metadata).toEqual({
    name: 'buoy',
    namespace: 'argocd',
    annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' },
  });
  expect(spec).toMatchObject({
    source: { helm: { skipCrds: true } },
    destination: { namespace: 'bay' },
    ignoreDifferences: [{ group: 'apps', kind: 'Deployment', name: '${x}', jsonPointers: ['/spec/replicas'] }],
  });
});

test('what is there keeps its bytes, and its line ends are followed', async () => {
  const { box, add } = await withModule();
  const before = '# Ours.\r\nvariable "region" {\r\n  default="north"\r\n}';
  box.write({ [`${MODULE}/variables.tf`]: before });
  await add('kelp', '--pattern B');
  expect(box.read(`${MODULE}/variables.tf`).startsWith(`${before}\r\n`)).toBe(true);
  expect(box.read(`${MODULE}/variables.tf`)).not.toMatch(/[^\r]\n/);
});

test('a bad request writes nothing', async () => {
  const { box, repo, add } = await withModule();
  await add('kelp', '--pattern B');
  const source = `--repo ${repo} --chart buoy`;
  await box.refuses(`add buoy ${source}`, /A {2}static[^]*D {2}git source/);
  await box.refuses(`add kelp --pattern B ${source}`, 'in use here already');
  await box.refuses(`add 3scale --pattern B ${source}`, 'starts with a digit');
  await box.refuses(`add buoy --pattern D ${source}`, 'takes --repo and --path');
  await box.refuses(`add buoy --pattern B ${source} --depends-on kelb`, /no addon kelb[^]*kelp/);
  await box.refuses(`add buoy --pattern B ${source} --version 7.0.0`, 'no version 7.0.0');
  await (await sandbox()).refuses(`add buoy --pattern B ${source}`, 'holds no Terraform module');
});
