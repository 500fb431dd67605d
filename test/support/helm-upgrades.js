// Upgrades of made-up charts, each with what real Helm does. `npm run test:cluster` holds these labels against it.
import { dumpYaml } from '../../src/yaml/data.ts';
import { archiveOf, sha256 } from './charts.js';

const object = (apiVersion, kind, name, fields, annotations) => ({
  apiVersion,
  kind,
  metadata: { name, annotations },
  ...fields,
});

/** `GROUP` is replaced by an API group of the case's own, since all cases share one cluster. */
const crd = ({ versions = ['v1'], fields = ['depth'], annotations } = {}) => {
  const properties = Object.fromEntries(fields.map((field) => [field, { type: 'string' }]));
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } };
  const spec = {
    group: 'GROUP',
    scope: 'Namespaced',
    names: { plural: 'tides', kind: 'Tide' },
    versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
  };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'tides.GROUP', { spec }, annotations);
};
const tide = (version, spec = { depth: 'low' }) => object(`GROUP/${version}`, 'Tide', 'neap', { spec });
const claim = (annotations) => {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return object('v1', 'PersistentVolumeClaim', 'store', { spec }, annotations);
};
const frozen = (word, annotations) =>
  object('v1', 'ConfigMap', 'frozen', { immutable: true, data: { word } }, annotations);
const pod = {
  metadata: { labels: { app: 'a' } },
  spec: { containers: [{ name: 'a', image: 'registry.example/a:1' }] },
};
const deployment = (strategy) =>
  object('apps/v1', 'Deployment', 'web', {
    spec: { strategy, selector: { matchLabels: { app: 'a' } }, template: pod },
  });
const job = (annotations) => {
  const template = { spec: { ...pod.spec, restartPolicy: 'Never' } };
  return object('batch/v1', 'Job', 'setup', { spec: { template } }, annotations);
};

const KEEP = { 'helm.sh/resource-policy': 'keep' };
const hook = (events) => ({ 'helm.sh/hook': events });
const [CRD, CLAIM] = ['CustomResourceDefinition', 'PersistentVolumeClaim'];

/** How each runner is declared, and the flags with which the helm command does the same. */
export const RUNNERS = {
  flux: { flags: ['--server-side=true', '--force-conflicts', '--take-ownership'] },
  terraform: { flags: ['--server-side=false'], attributes: '' },
  'terraform with force_update': {
    flags: ['--server-side=false'],
    upgradeFlags: ['--force-replace'],
    attributes: 'force_update = true',
  },
};

const FAILS = { fails: true };
const ALL = (outcome) => ({ flux: outcome, terraform: outcome });

/** An outcome lists the kinds that the upgrade adds, changes, and deletes along with their data. */
export const UPGRADES = [
  ['a CRD moves from templates/ to crds/', { templates: [crd()] }, { crds: [crd()] }, ALL({ lost: [CRD] })],
  [
    'a kept CRD moves from templates/ to crds/',
    { templates: [crd({ annotations: KEEP })] },
    { crds: [crd()] },
    ALL({}),
  ],
  [
    'a CRD moves from crds/ to templates/',
    { crds: [crd()] },
    { templates: [crd({ fields: ['depth', 'width'] })] },
    { flux: { changed: [CRD] }, terraform: FAILS },
  ],
  ['a CRD is added to crds/', {}, { crds: [crd()] }, ALL({})],
  ['a CRD changes in crds/', { crds: [crd()] }, { crds: [crd({ versions: ['v2'] })] }, ALL({})],
  ['an object needs a CRD that is added to crds/', {}, { crds: [crd()], templates: [tide('v1')] }, ALL(FAILS)],
  [
    'an object needs a version that is added in crds/',
    { crds: [crd()], templates: [tide('v1')] },
    { crds: [crd({ versions: ['v1', 'v2'] })], templates: [tide('v2')] },
    ALL(FAILS),
  ],
  [
    'an object needs a field that is added in crds/',
    { crds: [crd()], templates: [tide('v1')] },
    { crds: [crd({ fields: ['depth', 'width'] })], templates: [tide('v1', { depth: 'high', width: 'wide' })] },
    { flux: FAILS, terraform: { changed: ['Tide'] } },
  ],
  ['a CRD leaves crds/', { crds: [crd()] }, {}, ALL({})],
  ['a claim is removed', { templates: [claim()] }, {}, ALL({ lost: [CLAIM] })],
  ['a kept claim is removed', { templates: [claim(KEEP)] }, {}, ALL({})],
  ['a claim that is a hook is removed', { templates: [claim(hook('pre-install'))] }, {}, ALL({})],
  [
    'a claim is a pre-upgrade hook',
    { templates: [claim(hook('pre-install,pre-upgrade'))] },
    { templates: [claim(hook('pre-install,pre-upgrade'))] },
    ALL({ lost: [CLAIM] }),
  ],
  [
    'a claim becomes an install hook',
    { templates: [claim()] },
    { templates: [claim(hook('pre-install'))] },
    ALL({ lost: [CLAIM] }),
  ],
  [
    'an immutable object changes',
    { templates: [frozen('a')] },
    { templates: [frozen('b')] },
    { ...ALL(FAILS), 'terraform with force_update': FAILS },
  ],
  [
    'an immutable hook changes',
    { templates: [frozen('a', hook('pre-install,pre-upgrade'))] },
    { templates: [frozen('b', hook('pre-install,pre-upgrade'))] },
    ALL({ changed: ['ConfigMap'] }),
  ],
  ['an install hook is added', {}, { templates: [frozen('a', hook('pre-install'))] }, ALL({})],
  ['an upgrade hook is added', {}, { templates: [frozen('a', hook('post-upgrade'))] }, ALL({ added: ['ConfigMap'] })],
  [
    'a hook becomes an ordinary object',
    { templates: [frozen('a', hook('pre-install'))] },
    { templates: [frozen('a')] },
    { terraform: FAILS },
  ],
  [
    'a Deployment changes to Recreate',
    { templates: [deployment()] },
    { templates: [deployment({ type: 'Recreate' })] },
    { flux: FAILS, terraform: { changed: ['Deployment'] }, 'terraform with force_update': { changed: ['Deployment'] } },
  ],
  [
    'a Job gains an annotation',
    { templates: [job()] },
    { templates: [job({ note: 'new' })] },
    { 'terraform with force_update': FAILS },
  ],
].map(([title, old, next, outcomes], index) => ({ title, name: `case-${index}`, old, next, outcomes }));

export function upgradesUnder(runner) {
  return UPGRADES.filter(({ outcomes }) => outcomes[runner]);
}

export function labelledOutcomes(runner) {
  const whole = (outcome) => (outcome.fails ? outcome : { added: [], changed: [], lost: [], ...outcome });
  return Object.fromEntries(upgradesUnder(runner).map(({ title, outcomes }) => [title, whole(outcomes[runner])]));
}

function filesOf(name, version, side) {
  const files = Object.entries(side).flatMap(([dir, objects]) =>
    objects.map((one, index) => [`${dir}/${index}.yaml`, JSON.stringify(one).replaceAll('GROUP', `${name}.example`)]),
  );
  return {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
    'templates/account.yaml': JSON.stringify(object('v1', 'ServiceAccount', 'app')),
    ...Object.fromEntries(files),
  };
}

/** Publishes each case as a chart with the versions 1.0.0 and 2.0.0, and returns the repository's URL. */
export function publishUpgrades(box) {
  const url = `${box.forge.url}/charts`;
  const entries = UPGRADES.map(({ name, old, next }) => [
    name,
    Object.entries({ '2.0.0': next, '1.0.0': old }).map(([version, side]) => {
      const archive = archiveOf(box, name, filesOf(name, version, side));
      box.route(`${url}/${name}-${version}.tgz`, (_request, response) => response.end(archive));
      return { apiVersion: 'v2', name, version, digest: sha256(archive), urls: [`${name}-${version}.tgz`] };
    }),
  ]);
  box.route(`${url}/index.yaml`, (_request, response) =>
    response.end(dumpYaml({ apiVersion: 'v1', entries: Object.fromEntries(entries) })),
  );
  return url;
}

function declaration(runner, name, url, version) {
  if (runner !== 'flux') {
    const attributes = Object.entries({ name, namespace: name, repository: url, chart: name, version });
    const lines = [...attributes.map(([key, value]) => `${key} = "${value}"`), RUNNERS[runner].attributes];
    return { [`${name}/main.tf`]: `resource "helm_release" "app" {\n${lines.join('\n')}\n}\n` };
  }
  const metadata = { name, namespace: name };
  const chart = { spec: { chart: name, version, sourceRef: { kind: 'HelmRepository', name } } };
  const objects = [
    { apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmRepository', metadata, spec: { url } },
    { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease', metadata, spec: { chart } },
  ];
  return { [`${name}/release.yaml`]: objects.map((one) => dumpYaml(one)).join('---\n') };
}

/** What addonpin expects of each upgrade, by its title. */
export async function predictOutcomes(box, runner, url) {
  const declare = (version) =>
    upgradesUnder(runner).map(({ name }) => box.write(declaration(runner, name, url, version)));
  declare('1.0.0');
  box.commit();
  declare('2.0.0');
  const { targets } = await box.json('diff --base HEAD --kube-version 1.34');
  const kinds = (objects) => objects.map(({ kind }) => kind);
  const outcomeOf = ({ added, changed, findings }) => {
    const lost = findings.filter(({ rule }) => rule === 'data-loss').map((finding) => finding.object);
    return findings.some(({ rejected }) => rejected)
      ? FAILS
      : { added: kinds(added), changed: kinds(changed), lost: kinds(lost) };
  };
  return Object.fromEntries(
    upgradesUnder(runner).map(({ title, name }) => [
      title,
      outcomeOf(targets.find(({ path }) => path.split('/')[0] === name)),
    ]),
  );
}
