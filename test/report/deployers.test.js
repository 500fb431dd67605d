import { describe, expect, test } from 'vitest';
import { argoDeployer } from '../../src/gitops/argocd/deployer.ts';
import { kustomizationDeployer, releaseDeployer } from '../../src/gitops/flux/deployer.ts';
import { outlinesOf } from '../../src/cli/views/outline.ts';
import { KUBECTL } from '../../src/kube/deployer.ts';
import { buildReport } from '../../src/report/report.ts';
import { labelledOutcomes, predictOutcomes, publishUpgrades, RUNNERS } from '../support/helm-upgrades.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const argo = (syncPolicy = {}, finalizers = []) =>
  argoDeployer({ metadata: { finalizers }, spec: { syncPolicy: { syncOptions: [], ...syncPolicy } } });
const flux = (spec = {}) => kustomizationDeployer({ body: { spec: { prune: true, ...spec } } });
const helm = (spec = {}) => releaseDeployer({ body: { spec } });
const deleted = (deployer) => ({ ...deployer, removal: deployer.deletion, isDeleted: true });
const AUTOMATED = { automated: { prune: true } };
const CASCADING = argo(AUTOMATED, ['resources-finalizer.argocd.argoproj.io']);

const object = (apiVersion, kind, name, spec, annotations = {}) => ({
  apiVersion,
  kind,
  metadata: { name, annotations },
  spec,
});
const claim = (annotations, storageClassName = 'slow') =>
  object('v1', 'PersistentVolumeClaim', 'store', { storageClassName }, annotations);
const job = (image, annotations, pod) =>
  object(
    'batch/v1',
    'Job',
    'setup',
    { template: { spec: { containers: [{ name: 'a', image }], ...pod } } },
    annotations,
  );
const crd = (version = 'v1', annotations = {}) => {
  const versions = [{ name: version, served: true, storage: true }];
  const spec = { group: 'sea.example', scope: 'Namespaced', names: { kind: 'Tide', plural: 'tides' }, versions };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'tides.sea.example', spec, annotations);
};
const database = (whenDeleted, serviceName = 'db') =>
  object('apps/v1', 'StatefulSet', 'db', {
    serviceName,
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
    persistentVolumeClaimRetentionPolicy: { whenDeleted },
  });
const options = (text) => ({ 'argocd.argoproj.io/sync-options': text });
const policy = (name, value) => ({ [`kustomize.toolkit.fluxcd.io/${name}`]: value });
const hook = (events, more) => ({ 'helm.sh/hook': events, ...more });
const KEEP = { 'helm.sh/resource-policy': 'keep' };

const by = (deployer, bodies, more) => bodies.map((body) => ({ body, deployer, owner: 'app', ...more }));
const report = (before, after) => buildReport('app', { before, after }, {});
/** The objects here are cut down to the fields that matter, so their schemas are not held against them. */
const findingsOf = (...sides) => report(...sides).findings.filter(({ rule }) => rule !== 'invalid-object');
const found = (...sides) => findingsOf(...sides).map(({ severity, rule }) => `${severity} ${rule}`);
const changing = (deployer, old, next) => found(by(deployer, [old]), by(deployer, [next]));

for (const runner of Object.keys(RUNNERS)) {
  testWith('helm')(`predicts what helm upgrade does, as run by ${runner}`, async () => {
    const box = await sandbox();
    expect(await predictOutcomes(box, runner, publishUpgrades(box))).toEqual(labelledOutcomes(runner));
  });
}

describe('a removed object', () => {
  test.for([
    ['kubectl', KUBECTL, claim(KEEP), 'may be deleted', /kubectl apply leaves it/],
    ['Argo CD', argo(), claim(), 'may be deleted', /until you sync with pruning/],
    ['Argo CD, automated', argo(AUTOMATED), claim(KEEP), 'is deleted', /Argo CD deletes it/],
    [
      'Argo CD, not enabled',
      argo({ automated: { prune: true, enabled: false } }),
      claim(),
      'may be deleted',
      /pruning/,
    ],
    ['Prune=false', argo(AUTOMATED), claim(options('Validate=false, Prune=false')), 'stays', /Prune=false/],
    ['Prune=confirm', argo(AUTOMATED), claim(options('Prune=confirm')), 'may be deleted', /pruning/],
    [
      'Prune=false on the app',
      argo({ ...AUTOMATED, syncOptions: ['Prune=false'] }),
      claim(),
      'stays',
      /Argo CD leaves it/,
    ],
    ['Delete=false, when pruned', argo(AUTOMATED), claim(options('Delete=false')), 'is deleted', /Argo CD deletes it/],
    ['an Argo CD hook', argo(AUTOMATED), claim(hook('pre-install')), 'stays', /hooks/],
    ['a deleted Application', deleted(CASCADING), claim(options('Prune=false')), 'is deleted', /Argo CD deletes it/],
    ['one without a finalizer', deleted(argo(AUTOMATED)), claim(), 'stays', /Argo CD leaves it/],
    ['Delete=false', deleted(CASCADING), claim(options('Delete=false')), 'stays', /Delete=false/],
    ["a deleted Application's CRD", deleted(CASCADING), crd(), 'stays', /CRDs/],
    ['Flux', flux(), claim(KEEP), 'is deleted', /Flux deletes it/],
    ['prune: false', flux({ prune: false }), claim(), 'stays', /Flux leaves it/],
    ['prune: disabled', flux(), claim(policy('prune', 'Disabled')), 'stays', /prune: disabled/],
    ['deletionPolicy: Orphan', deleted(flux({ deletionPolicy: 'Orphan' })), claim(), 'stays', /Flux leaves it/],
    [
      'deletionPolicy: Delete',
      deleted(flux({ prune: false, deletionPolicy: 'Delete' })),
      claim(),
      'is deleted',
      /Flux deletes it/,
    ],
    ['Helm', helm(), database('Delete'), 'is deleted', /Helm deletes it/],
    ['resource-policy: keep', helm(), claim(KEEP), 'stays', /resource-policy/],
    ['a suspended release', deleted(helm({ suspend: true })), claim(), 'stays', /Helm leaves it/],
  ])('%s', ([, deployer, body, fate, remedy]) => {
    const { removed, findings } = report(by(deployer, [body]), []);
    expect(removed).toMatchObject([{ holds: expect.any(String) }]);
    expect(findings.map(({ rule }) => rule)).toEqual(fate === 'stays' ? ['removed'] : ['data-loss', 'removed']);
    expect(findings.at(-1).remedy).toMatch(remedy);
  });

  test('is no loss if it is a StatefulSet that retains its claims', () => {
    expect(found(by(helm(), [database('Retain')]), [])).toEqual(['warning removed']);
  });

  test('is listed with the others that share its fate', () => {
    const [{ sections }] = outlinesOf([report(by(helm(), [claim(KEEP), job('a:1')]), [])], { most: 5 });
    expect(sections.filter(({ title }) => title === 'REMOVED')).toMatchObject([
      { lines: ['- Job setup'], remedy: expect.stringContaining('Helm deletes it') },
      { lines: ['- PersistentVolumeClaim store'], remedy: expect.stringContaining('Helm leaves it') },
    ]);
  });
});

describe('an update that the server refuses', () => {
  test.for([
    ['kubectl runs no hooks', KUBECTL, hook('pre-upgrade'), ['error immutable-field']],
    ['Flux runs no hooks', flux(), hook('pre-upgrade'), ['error immutable-field']],
    ['Helm recreates a hook', helm(), hook('pre-upgrade'), []],
    ["Helm does not know Argo CD's hooks", helm(), { 'argocd.argoproj.io/hook': 'PreSync' }, ['error immutable-field']],
    ['Helm skips an install hook', helm(), hook('post-install'), ['note not-applied']],
    ['disableHooks', helm({ upgrade: { disableHooks: true } }), hook('pre-upgrade'), ['note not-applied']],
    ['Argo CD runs an install hook', argo(), hook('post-install'), []],
    ['a delete hook is not missed', argo(), hook('pre-delete'), []],
    [
      'nor is an install hook that has deleted itself',
      helm(),
      hook('post-install', { 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
      [],
    ],
    ['Replace=true', argo(), options('Replace=true'), ['error immutable-field']],
    ['Force=true', argo(), options('Force=true,Replace=true'), ['note recreated']],
    ['force', flux({ force: true }), {}, ['note recreated']],
    ['force: enabled', flux(), policy('force', 'enabled'), ['note recreated']],
    ['ssa: IfNotPresent', flux(), policy('ssa', 'IfNotPresent'), ['note not-applied']],
    ['reconcile: disabled', flux(), policy('reconcile', 'disabled'), ['note not-applied']],
    ["Helm's force", helm({ upgrade: { force: true, serverSideApply: 'disabled' } }), {}, ['error immutable-field']],
  ])('%s', ([, deployer, annotations, expected]) => {
    expect(changing(deployer, job('a:1', annotations), job('a:2', annotations))).toEqual(expected);
  });

  test('includes replacing a Job with an equal one, unless that is forced', () => {
    const [replaced, forced] = ['Replace=true', 'Replace=true,Force=true'].map((text) => job('a:1', options(text)));
    expect([changing(argo(), replaced, replaced), changing(argo(), forced, forced)]).toEqual([
      ['error immutable-field'],
      [],
    ]);
  });

  test('loses data if it is forced on an object that holds some', () => {
    const forced = flux({ force: true });
    expect(changing(forced, claim(), claim({}, 'fast'))).toEqual(['error data-loss']);
    expect(changing(forced, claim(), claim({ note: 'new' }))).toEqual([]);
    expect(changing(forced, crd('v1'), crd('v2'))).toEqual(['error data-loss']);
    expect(changing(forced, database('Delete'), database('Delete', 'other'))).toEqual(['error data-loss']);
    expect(changing(forced, database('Retain'), database('Retain', 'other'))).toEqual(['warning recreated']);
    expect(changing(argo(), claim(), claim(options('Force=true,Replace=true')))).toEqual(['error data-loss']);
    expect(changing(argo(), crd(), crd('v1', options('Force=true,Replace=true')))).toEqual([]);
  });
});

test("an object's sync options override how its Application applies", () => {
  const large = (text) => ({
    ...object('v1', 'ConfigMap', 'large', undefined, options(text)),
    data: { a: 'x'.repeat(270_000) },
  });
  const serverSide = argo({ syncOptions: ['ServerSideApply=true'] });
  expect(found([], by(argo(), [large('ServerSideApply=true')]))).toEqual([]);
  expect(found([], by(argo(), [large('Replace=true')]))).toEqual([]);
  expect(found([], by(serverSide, [large('ServerSideApply=false')]))).toEqual(['error too-large']);
});

describe("a chart's crds/", () => {
  const side = (deployer, ...crds) => [...by(deployer, [job('a:1')]), ...by(deployer, crds, { isFromCrds: true })];

  test.for([
    [{}, ['warning crds-skipped'], ['warning crds-skipped']],
    [{ upgrade: { crds: 'Create' } }, [], ['warning crds-skipped']],
    [{ upgrade: { crds: 'CreateReplace' } }, [], ['error crd-version-dropped']],
    [{ install: { crds: 'Skip' } }, ['note crds-skipped'], ['note crds-skipped']],
    [{ install: { crds: 'Skip' }, upgrade: { crds: 'CreateReplace' } }, [], ['error crd-version-dropped']],
  ])('follows the policies %j', ([spec, whenAdded, whenChanged]) => {
    const release = helm(spec);
    expect(found(side(release), side(release, crd()))).toEqual(whenAdded);
    expect(found(side(release, crd('v1')), side(release, crd('v2')))).toEqual(whenChanged);
  });

  test('is applied by a first install, and by Argo CD', () => {
    expect(report([], side(helm(), crd())).added).toHaveLength(2);
    expect(report(side(argo()), side(argo(), crd())).added).toHaveLength(1);
  });

  test('gives way to a copy that is applied outside the release', () => {
    const own = by(flux(), [crd()], { owner: 'crds' });
    const after = [...own, ...side(helm(), crd())];
    expect([found(side(helm()), after), report(side(helm()), after).added.length]).toEqual([[], 1]);
  });

  test('loses a kept CRD if CreateReplace takes its resource policy away', () => {
    const release = helm({ upgrade: { crds: 'CreateReplace' } });
    const before = by(release, [crd('v1', KEEP), job('a:1')]);
    expect(found(before, side(release, crd()))).toContain('error data-loss');
    expect(found(before, side(release, crd('v1', KEEP)))).toEqual([]);
  });
});

test('the objects of a renamed release are deleted, adopted or refused', () => {
  const renaming = (release, body) => found(by(deleted(release), [body]), by(release, [body], { owner: 'other' }));
  expect(renaming(helm(), claim())).toEqual(['error data-loss', 'warning ownership']);
  expect(renaming(helm(), claim(KEEP))).toEqual([]);
  expect(renaming(helm({ install: { disableTakeOwnership: true } }), claim(KEEP))).toEqual(['error ownership']);
});

describe('a hook that runs before the upgrade', () => {
  const core = (kind, annotations) => object('v1', kind, 'needed', undefined, annotations);
  const old = object('v1', 'ConfigMap', 'other');
  const upgrading = (before, after) => found(by(helm(), [old, ...before]), by(helm(), [old, ...after]));

  test.for([
    ['ServiceAccount', { serviceAccountName: 'needed' }],
    ['ConfigMap', { volumes: [{ name: 'a', configMap: { name: 'needed' } }] }],
    ['Secret', { initContainers: [{ name: 'b', envFrom: [{ secretRef: { name: 'needed' } }] }] }],
    ['PersistentVolumeClaim', { volumes: [{ name: 'a', persistentVolumeClaim: { claimName: 'needed' } }] }],
  ])('cannot use a %s that only the upgrade creates', ([kind, pod]) => {
    const early = job('a:1', hook('pre-upgrade'), pod);
    expect(upgrading([], [early, core(kind)])).toEqual(['warning hook-order']);
    expect(upgrading([core(kind)], [early, core(kind)])).toEqual([]);
    expect(upgrading([], [early, core(kind, hook('pre-upgrade'))])).toEqual([]);
    expect(upgrading([], [early, core(kind, hook('pre-install'))])).toEqual(['warning hook-order', 'note not-applied']);
    expect(upgrading([], [job('a:1', hook('post-upgrade'), pod), core(kind)])).toEqual([]);
  });

  test('can do without an optional Secret', () => {
    const pod = { volumes: [{ name: 'a', secret: { secretName: 'needed', optional: true } }] };
    expect(upgrading([], [job('a:1', hook('pre-upgrade'), pod), core('Secret')])).toEqual([]);
  });
});

test.for([
  ['Delete', 1, ['error data-loss']],
  ['Delete', 4, []],
  ['Delete', undefined, []],
  ['Retain', 1, []],
])('a StatefulSet with whenScaled: %s goes from 3 replicas to %s', ([whenScaled, replicas, expected]) => {
  const sized = (size) => ({
    ...database(),
    spec: { ...database().spec, replicas: size, persistentVolumeClaimRetentionPolicy: { whenScaled } },
  });
  expect(changing(flux(), sized(3), sized(replicas))).toEqual(expected);
});

test('a claim that starts to name its class may be refused, or be recreated by force', () => {
  const [old, next] = [{ ...claim(), spec: {} }, claim()];
  expect(changing(flux(), old, next)).toEqual(['warning immutable-field']);
  expect(changing(flux({ force: true }), old, next)).toEqual(['error data-loss']);
});

test('skipped CRDs are a note where a hook of the chart applies them', () => {
  const containers = [{ name: 'a', image: 'a:1', args: ['kubectl apply -f /crds'] }];
  const rules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['patch'] }];
  const hooks = [
    object('batch/v1', 'Job', 'upgrade-crds', { template: { spec: { containers } } }, hook('pre-upgrade')),
    { ...object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'crds', undefined, hook('pre-upgrade')), rules },
  ];
  const upgrade = (deployer) =>
    found(...['v1', 'v2'].map((one) => [...by(deployer, [crd(one)], { isFromCrds: true }), ...by(deployer, hooks)]));
  expect(upgrade(helm())).toEqual(['note crds-skipped']);
  expect(upgrade(helm({ upgrade: { disableHooks: true } }))).toEqual(['warning crds-skipped']);
});

test('a sensitive object shows which fields changed, and no values', () => {
  const side = (image, isSensitive) => by(helm(), [job(image, hook('pre-upgrade'))], { isSensitive });
  const result = report(side('tide-one:1', false), side('tide-two', true));
  expect(result.changed[0].fields).toEqual([
    { path: 'spec.template.spec.containers[a].image', before: '(hidden)', after: '(hidden)' },
  ]);
  expect(JSON.stringify(result)).not.toContain('tide-');
});
