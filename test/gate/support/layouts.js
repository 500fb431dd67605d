// The layouts that the property test generates. Each returns what someone applies by hand to start each cluster.
import { application, claim, configMap, fluxKustomization, helmRelease, object, OWN } from '../../support/flux.js';
import {
  addChart,
  addComponent,
  addKustomization,
  addManifests,
  addOverlays,
  addSuccessor,
  deletionOf,
} from './repository.js';

const KEEP = [{ keep: true }, { keep: true }, { keep: false }, undefined];
const workloadsOf = (repo) => repo.pick(['kelp'], ['kelp', 'reef']);

export function kustomizeLayout(repo) {
  const overlays = Object.values(addOverlays(repo, 'kelp'));
  // kubectl can apply a base too, so the gate reports on it.
  return [...overlays, 'apps/kelp/base'].map((dir) => ({ cluster: dir, dir }));
}

/** The directory that each cluster deploys. */
function addContent(repo, type, name, suffix) {
  if (type === 'overlays') return addOverlays(repo, name, suffix);
  if (type === 'plain') addManifests(repo, `apps/${name}`, name, undefined, suffix);
  const add = { chart: addChart, kustomization: addKustomization }[type];
  const dir = add ? add(repo, name, suffix) : `apps/${name}`;
  return Object.fromEntries(repo.clusters.map((cluster) => [cluster, dir]));
}

/** A directory of Applications or Flux objects, with or without a kustomization. */
function deployerDirectory(repo, dir, hasKustomization) {
  const kustomization = hasKustomization ? { resources: [] } : undefined;
  if (kustomization) repo.files[`${dir}/kustomization.yaml`] = kustomization;
  return {
    kustomization,
    keep(name, content) {
      repo.files[`${dir}/${name}`] = content;
      kustomization?.resources.push(name);
    },
    add: (name, content) => repo.add(dir, name, content, kustomization?.resources, 'delete a deployer'),
  };
}

const patchOf = (kind, name, path, value) => ({
  target: { kind, name },
  patch: JSON.stringify([{ op: 'add', path, value }]),
});

function addArgoSettings(repo, type, name, app, component) {
  const { source } = app.spec;
  const vary = (kind, holder, key, ...values) => repo.vary(kind, app.metadata.name, holder, key, values);
  const override = (content) => {
    const file = `${source.path}/.argocd-source${repo.pick('', `-${app.metadata.name}`)}.yaml`;
    repo.offer('add .argocd-source.yaml', file, () => (repo.files[file] = content));
  };
  if (type === 'plain') {
    vary('deployer setting', source, 'directory', undefined, { recurse: true }, { exclude: '{claim,all}.yaml' });
    override({ directory: { exclude: '{claim,all}.yaml' } });
  } else if (type === 'chart' || type === 'upstream') {
    source.helm = {};
    vary('deployer setting', source.helm, 'releaseName', undefined, name);
    vary('flip a value', source.helm, 'valuesObject', ...KEEP);
    vary('flip a value', source.helm, 'parameters', undefined, undefined, [{ name: 'keep', value: 'false' }]);
    if (type === 'upstream') return vary('bump a chart', source, 'targetRevision', '1.0.0', '1.1.0', '2.0.0');
    const [values, file] = [{}, `values/${app.metadata.name}.yaml`];
    repo.files[file] = values;
    repo.vary('flip a value', file, values, 'keep', [true, true, false]);
    vary('deployer setting', source.helm, 'valueFiles', undefined, [`../../${file}`], [`/${file}`]);
    override({ helm: { parameters: [{ name: 'keep', value: 'false' }] } });
  } else {
    source.kustomize = {};
    vary('deployer setting', source.kustomize, 'namePrefix', undefined, 'argo-');
    vary('deployer setting', source.kustomize, 'namespace', undefined, 'bay');
    vary('deployer setting', source.kustomize, 'patches', undefined, undefined, [deletionOf(name)]);
    if (component) vary('deployer setting', source.kustomize, 'components', undefined, [`../../${component}`]);
    override({ kustomize: { nameSuffix: '-next' } });
  }
}

export function argoLayout(repo, charts) {
  const hasRoot = repo.maybe();
  const hasKustomization = repo.maybe();
  const homes = repo.clusters.map((cluster) => deployerDirectory(repo, `argocd/${cluster}`, hasKustomization));
  for (const name of workloadsOf(repo)) {
    const type = repo.pick('overlays', 'kustomization', 'plain', 'chart', 'upstream');
    const dirs = type === 'upstream' ? {} : addContent(repo, type, name);
    const component = type === 'kustomization' && addComponent(repo, name);
    repo.clusters.forEach((cluster, index) => {
      const id = `${cluster}-${name}`;
      const source = type === 'upstream' ? { repoURL: charts, chart: 'buoy' } : { path: dirs[cluster] };
      const app = application(id, source, { destination: { name: cluster } });
      app.metadata.finalizers = repo.maybe(app.metadata.finalizers);
      repo.vary('deployer setting', id, app.spec.destination, 'namespace', ['sea', cluster]);
      addArgoSettings(repo, type, name, app, component);
      homes[index].add(`${name}.yaml`, app);
      if (type === 'upstream') return;
      if (type === 'overlays' || repo.clusters.length === 1) {
        repo.offer('move a directory', dirs[cluster], () => {
          app.spec.source.path = repo.move(dirs[cluster], `${dirs[cluster]}-moved`);
        });
      }
      repo.offer('change a path', id, () => {
        app.spec.source = { repoURL: OWN, path: addSuccessor(repo, `next/${name}`, name) };
      });
      const { kustomization } = homes[index];
      const patches = [patchOf('Application', id, '/spec/destination/namespace', 'patched')];
      if (kustomization) repo.vary('patch a deployer', id, kustomization, 'patches', [undefined, patches]);
    });
  }
  return repo.clusters.map((cluster, index) => {
    homes[index].keep('project.yaml', object('argoproj.io/v1alpha1', 'AppProject', cluster, { spec: {} }, 'argocd'));
    if (!hasRoot) return { cluster: 'hub', dir: `argocd/${cluster}` };
    const destination = { name: 'hub', namespace: 'argocd' };
    const root = application(cluster, { path: `argocd/${cluster}` }, { destination });
    repo.files[`bootstrap/${cluster}/root.yaml`] = root;
    repo.files[`bootstrap/${cluster}/README.md`] = 'Apply this directory once.\n';
    repo.offer(
      'delete a deployer',
      `the root of ${cluster}`,
      () => delete repo.files[`bootstrap/${cluster}/root.yaml`],
    );
    repo.offer('change a path', `the root of ${cluster}`, () => {
      root.spec.source.path = addSuccessor(repo, 'next/root', 'root');
    });
    repo.offer('move a directory', `argocd/${cluster}`, () => {
      root.spec.source.path = repo.move(`argocd/${cluster}`, `deployers/${cluster}`);
    });
    return { cluster: 'hub', dir: `bootstrap/${cluster}` };
  });
}

/** A directory of deployers that is applied by hand. */
function hub(repo, name, deployer) {
  const home = deployerDirectory(repo, 'argocd', repo.maybe());
  home.keep('project.yaml', object('argoproj.io/v1alpha1', 'AppProject', 'fleet', { spec: {} }, 'argocd'));
  home.add(`${name}.yaml`, deployer);
  return [{ cluster: 'hub', dir: 'argocd' }];
}

export function applicationSetLayout(repo) {
  const dirs = ['kelp', 'reef', 'tide'].map((name) => addContent(repo, 'plain', name).east);
  const elements = dirs.map((dir) => ({ path: dir, 'path.basename': dir.split('/')[1] }));
  const directories = [{ path: repo.pick('apps/*', 'apps/????', 'apps/[a-z]*') }];
  const isList = repo.maybe();
  const template = {
    metadata: { name: '{{path.basename}}' },
    spec: { destination: { name: 'east' }, source: { repoURL: OWN, path: '{{path}}' } },
  };
  const spec = { generators: [isList ? { list: { elements } } : { git: { repoURL: OWN, directories } }], template };
  spec.syncPolicy = repo.pick(undefined, undefined, { preserveResourcesOnDeletion: true });
  repo.vary('deployer setting', 'the template', template.spec.destination, 'namespace', ['sea', 'bay']);
  if (isList) {
    repo.offer('drop a result', 'the last element', () => elements.pop());
    repo.offer('repeat a name', 'the first element', () => elements.push({ ...elements[0] }));
    repo.offer(
      'change a path',
      'the first element',
      () => (elements[0].path = addSuccessor(repo, 'next/kelp', 'kelp')),
    );
  } else {
    repo.offer('drop a result', 'an exclusion', () => directories.push({ path: 'apps/r*', exclude: true }));
    repo.offer('narrow a pattern', 'directories', () => (directories[0].path = repo.pick('apps/[^k]*', 'apps/*e')));
    repo.offer('hide a directory', 'apps/tide', () => repo.move('apps/tide', 'apps/.tide'));
  }
  return hub(repo, 'set', object('argoproj.io/v1alpha1', 'ApplicationSet', 'fleet', { spec }, 'argocd'));
}

/** One Application with a chart, a values file that another source lends, and a directory that may repeat the chart's claim. */
export function sourcesLayout(repo, charts) {
  const helm = { valueFiles: [repo.pick('$own/values/kelp.yaml', '$own/values/$ARGOCD_APP_NAME.yaml')] };
  const chart = { repoURL: charts, chart: 'buoy', helm };
  const values = {};
  repo.add('values', 'kelp.yaml', values, undefined, 'delete a values file');
  repo.vary('flip a value', 'values/kelp.yaml', values, 'keep', [true, true, false]);
  repo.vary('bump a chart', 'kelp', chart, 'targetRevision', ['1.0.0', '1.0.0', '2.0.0']);
  addSuccessor(repo, 'extra', 'extra');
  repo.add('extra', 'claim.yaml', claim(repo.pick('kelp-data', 'kelp-data', 'extra-data')));
  const sources = [chart, { repoURL: OWN, path: 'extra' }];
  if (repo.maybe()) sources.reverse();
  sources.push({ repoURL: OWN, ref: 'own' });
  repo.offer('drop a source', 'one of the first two', () => sources.splice(repo.pick(0, 1), 1));
  repo.offer('swap sources', 'all', () => sources.reverse());
  return hub(
    repo,
    'kelp',
    application('kelp', {}, { source: undefined, sources, destination: { name: 'east', namespace: 'sea' } }),
  );
}

/** A directory with a HelmRelease, of an upstream chart or of one in the repository. */
function addRelease(repo, name) {
  const dir = `apps/${name}`;
  const home = deployerDirectory(repo, dir, repo.maybe());
  const release = helmRelease(name, '1.0.0');
  const { spec } = release;
  const vary = (kind, holder, key, ...values) => repo.vary(kind, `the release ${name}`, holder, key, values);
  release.metadata.namespace = 'sea';
  spec.chart.spec.sourceRef.namespace = 'flux-system';
  if (repo.maybe()) {
    vary('bump a chart', spec.chart.spec, 'version', '1.0.0', '1.0.0', '1.1.0', '2.0.0');
  } else {
    const sourceRef = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
    spec.chart.spec = { chart: `./${addChart(repo, name)}`, sourceRef, reconcileStrategy: 'Revision' };
  }
  vary('flip a value', spec, 'values', undefined, ...KEEP);
  vary('deployer setting', spec, 'targetNamespace', undefined, 'lagoon');
  vary('deployer setting', spec, 'releaseName', undefined, `${name}-main`);
  const valuesFrom = [{ kind: 'ConfigMap', name: `${name}-values` }];
  vary('flip a value', spec, 'valuesFrom', undefined, valuesFrom, valuesFrom);
  const values = configMap(`${name}-values`);
  values.metadata.namespace = 'sea';
  if (home.kustomization && repo.maybe()) {
    const options = { disableNameSuffixHash: true };
    home.kustomization.configMapGenerator = [{ ...values.metadata, files: ['values.yaml'], options }];
    vary('flip valuesFrom', repo.files, `${dir}/values.yaml`, 'keep: true\n', 'keep: true\n', 'keep: false\n');
  } else {
    vary('flip valuesFrom', values.data, 'values.yaml', 'keep: true\n', 'keep: true\n', 'keep: false\n');
    home.keep('values.yaml', values);
  }
  home.add('release.yaml', release);
  return Object.fromEntries(repo.clusters.map((cluster) => [cluster, dir]));
}

function addFluxSettings(repo, type, name, cluster, { spec }, component) {
  const vary = (kind, key, ...values) => repo.vary(kind, `${name} in ${cluster}`, spec, key, values);
  spec.prune = repo.pick(true, true, true, false);
  vary(
    'deployer setting',
    'targetNamespace',
    cluster,
    'bay',
    ...(['release', 'overlays'].includes(type) ? [undefined] : []),
  );
  repo.offer('change a path', `${name} in ${cluster}`, () => (spec.path = addSuccessor(repo, `next/${name}`, name)));
  if (type === 'release') {
    const patches = [patchOf('HelmRelease', name, '/spec/values', { keep: false })];
    return vary('patch a deployer', 'patches', undefined, undefined, patches);
  }
  vary('deployer setting', 'namePrefix', undefined, 'flux-');
  vary('deployer setting', 'patches', undefined, undefined, [deletionOf(name)]);
  if (component) vary('deployer setting', 'components', undefined, [`../../${component}`]);
  const fromCluster = { substituteFrom: [{ kind: 'ConfigMap', name: 'variables' }] };
  vary('change a variable', 'postBuild', { substitute: { ZONE: 'one' } }, { substitute: { OTHER: 'x' } }, fromCluster);
}

/** What `flux bootstrap` writes, and the sources and variables of the cluster. */
function addFluxCluster(repo, cluster, charts) {
  const source = (kind, name, spec) => object('source.toolkit.fluxcd.io/v1', kind, name, { spec }, 'flux-system');
  const root = deployerDirectory(repo, `clusters/${cluster}`, repo.maybe());
  const variables = object('v1', 'ConfigMap', 'variables', { data: {} }, 'flux-system');
  repo.vary('change a variable', `the variables of ${cluster}`, variables.data, 'ZONE', ['two', 'three']);
  root.keep('variables.yaml', variables);
  root.keep('charts.yaml', source('HelmRepository', 'charts', { url: charts }));
  root.keep('flux-system/gotk-sync.yaml', [
    source('GitRepository', 'flux-system', { url: OWN, ref: { branch: 'main' } }),
    fluxKustomization('flux-system', { path: `./clusters/${cluster}` }),
  ]);
  if (repo.maybe()) return root;
  const nested = deployerDirectory(repo, `tenants/${cluster}`, repo.maybe());
  nested.keep('tenant.yaml', object('v1', 'ConfigMap', 'tenant', {}, 'flux-system'));
  const tenants = fluxKustomization('tenants', { path: `./tenants/${cluster}`, prune: repo.pick(true, true, false) });
  root.add('tenants.yaml', tenants);
  repo.offer('change a path', `tenants in ${cluster}`, () => {
    Object.assign(tenants.spec, { path: addSuccessor(repo, 'next/tenants', 'tenants'), targetNamespace: 'sea' });
  });
  repo.offer('move a directory', `tenants/${cluster}`, () => {
    tenants.spec.path = repo.move(`tenants/${cluster}`, `teams/${cluster}`);
  });
  return nested;
}

export function fluxLayout(repo, charts) {
  const homes = repo.clusters.map((cluster) => addFluxCluster(repo, cluster, charts));
  for (const name of workloadsOf(repo)) {
    const type = repo.pick('overlays', 'kustomization', 'plain', 'release', 'release');
    const dirs = type === 'release' ? addRelease(repo, name) : addContent(repo, type, name, '-${ZONE:=none}');
    const component = ['kustomization', 'plain'].includes(type) && addComponent(repo, name);
    repo.clusters.forEach((cluster, index) => {
      const deployer = fluxKustomization(name, { path: `./${dirs[cluster]}` });
      addFluxSettings(repo, type, name, cluster, deployer, component);
      homes[index].add(`${name}.yaml`, deployer);
      if (type === 'overlays' || repo.clusters.length === 1) {
        repo.offer('move a directory', dirs[cluster], () => {
          deployer.spec.path = repo.move(dirs[cluster], `${dirs[cluster]}-moved`);
        });
      }
      const { kustomization } = homes[index];
      const patches = [patchOf('Kustomization', name, '/spec/targetNamespace', 'patched')];
      if (kustomization) repo.vary('patch a deployer', name, kustomization, 'patches', [undefined, patches]);
    });
  }
  return repo.clusters.map((cluster) => ({ cluster, dir: `clusters/${cluster}/flux-system` }));
}
