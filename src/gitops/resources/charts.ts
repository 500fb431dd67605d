// The kinds that install a Helm chart.
import { attempt } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, textsAt, type KeyPath, type Mapping } from '../../data/access.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { basename, dirname, join } from '../../tree/paths.ts';
import { nearest } from '../read/surroundings.ts';
import { chartAt, listedOnly, type Addon, type Reader, type Release } from './files.ts';

export const K3S_CONFIG = 'helm.cattle.io/HelmChartConfig';

function fieldsOf(spec: unknown, ...keys: string[]): Mapping {
  return Object.fromEntries(keys.flatMap((key) => (at(spec, key) ? [[key, at(spec, key)]] : [])));
}

/** A resource that sets a version but names no chart is a patch of another resource. */
function patchOf(kind: string, name: string, version: string | undefined, field: KeyPath): Addon[] {
  const reason = SKIP.notEvaluated(`a patch of a ${kind}`);
  return version ? [{ field, remote: listedOnly(name, version, reason) }] : [];
}

/** The HelmChart of k3s and RKE2. A HelmChartConfig of the same name overrides its values. */
export const k3sChart: Reader = ({ file, name, namespace, body, source }, _view, neighbours) => {
  const [repo, chart, version] = ['repo', 'chart', 'version'].map((key) => textAt(source, 'spec', key) || undefined);
  const field = ['spec', 'version'];
  if (at(body, 'spec', 'chartContent')) return [];
  if (!chart) return patchOf('HelmChart', name, version, field);
  const release = (): Release => {
    const configs = neighbours().filter(
      (neighbour) => neighbour.type === K3S_CONFIG && neighbour.name === name && neighbour.namespace === namespace,
    );
    const [config] = nearest(file, configs);
    const specs = [body, config?.body].map((object) => mappingAt(object, 'spec'));
    return {
      name,
      namespace: textAt(source, 'spec', 'targetNamespace') ?? namespace,
      values: specs.flatMap((spec) => [textAt(spec, 'valuesContent') ?? '', mappingAt(spec, 'values')]),
      parameters: Object.entries(mappingAt(body, 'spec', 'set')).map(([key, value]) => ({
        name: key,
        value: String(value),
        isString: typeof value === 'string' && !/^(true|false|null)$/i.test(value),
      })),
      takeOwnership: at(body, 'spec', 'takeOwnership') === true,
      unread: Object.assign({}, ...specs.map((spec) => fieldsOf(spec, 'valuesSecrets'))),
      inputs: config ? [config.file] : [],
    };
  };
  return [{ field, remote: chartAt(repo, chart, version), release }];
};

/** The Release of Crossplane's provider-helm. */
export const crossplaneRelease: Reader = ({ name, namespace, body, source }) => {
  const parent = ['spec', 'forProvider', 'chart'];
  const [repository, chart, version, url] = ['repository', 'name', 'version', 'url'].map(
    (key) => textAt(source, ...parent, key) || undefined,
  );
  const [field, spec] = [[...parent, 'version'], mappingAt(body, 'spec', 'forProvider')];
  if (url) return [{ field: [...parent, 'url'], remote: listedOnly(url, version, SKIP.archiveUrl) }];
  if (!chart) return patchOf('Release', name, version, field);
  const sets = listAt(source, 'spec', 'forProvider', 'set');
  const fromCluster = sets.filter((set) => at(set, 'valueFrom'));
  const release = (): Release => ({
    name: textAt(source, 'metadata', 'annotations', 'crossplane.io/external-name') ?? name,
    namespace: textAt(spec, 'namespace') ?? namespace,
    values: [mappingAt(spec, 'values')],
    parameters: sets
      .filter((set) => !fromCluster.includes(set))
      .map((set) => ({ name: textAt(set, 'name') ?? '', value: textAt(set, 'value') ?? '' })),
    skipCrds: spec.skipCRDs === true,
    unread: { ...fieldsOf(spec, 'valuesFrom', 'patchesFrom'), ...(fromCluster[0] ? { set: fromCluster } : {}) },
  });
  return [{ field, remote: chartAt(repository, chart, version), release }];
};

/** The HelmRelease of the Helm Operator, which came with Flux v1. */
export const fluxV1Release: Reader = ({ name, namespace = 'default', body, source }) => {
  const [repository, chart, version, git, ref] = ['repository', 'name', 'version', 'git', 'ref'].map(
    (key) => textAt(source, 'spec', 'chart', key) || undefined,
  );
  const [field, spec] = [['spec', 'chart', 'version'], mappingAt(body, 'spec')];
  if (git) {
    const reason = SKIP.notEvaluated('a chart that Flux v1 takes from git');
    return [{ field: ['spec', 'chart', 'ref'], remote: listedOnly(git, ref, reason) }];
  }
  if (!chart) return patchOf('HelmRelease', name, version, field);
  const target = textAt(spec, 'targetNamespace') ?? namespace;
  const release = (): Release => ({
    name: textAt(spec, 'releaseName') ?? [...(target === namespace ? [] : [namespace]), target, name].join('-'),
    namespace: target,
    values: [mappingAt(spec, 'values')],
    force: spec.forceUpgrade === true,
    skipCrds: spec.skipCRDs === true,
    unread: fieldsOf(spec, 'valuesFrom', 'valueFileSecrets'),
  });
  return [{ field, remote: chartAt(repository, chart, version), release }];
};

/** Rancher Fleet's fleet.yaml: the bundle, and each of its target customizations on top of it. */
export const fleetBundle: Reader = ({ file, name, body, source }, { tree }) => {
  const customizations = listAt(body, 'targetCustomizations').map((_one, index) => ['targetCustomizations', index]);
  return [[], ...customizations].flatMap((own: KeyPath): Addon[] => {
    const layers = own.length > 0 ? [[], own] : [own];
    const pathOf = (...keys: string[]): KeyPath => [
      ...(layers.findLast((layer) => at(source, ...layer, ...keys)) ?? []),
      ...keys,
    ];
    const text = (...keys: string[]) => textAt(source, ...pathOf(...keys)) || undefined;
    const [repo, chart] = [text('helm', 'repo'), text('helm', 'chart')];
    const address = chart ?? (repo?.startsWith('oci://') ? repo : undefined);
    const isLocal = !repo && !/:\/\/|::|\?ref=/.test(address ?? '');
    if (!address || isLocal || at(body, ...own, 'doNotDeploy') === true) return [];
    const release = (): Release => {
      const filesOf = (layer: KeyPath) =>
        textsAt(body, ...layer, 'helm', 'valuesFiles').map((path) => join(dirname(file), path));
      const textOf = (path: string) => attempt(() => tree.read(path)?.toString());
      const missing = layers.flatMap(filesOf).filter((path) => typeof textOf(path) !== 'string');
      const helm = Object.assign({}, ...layers.map((layer) => mappingAt(body, ...layer, 'helm')));
      return {
        name: text('helm', 'releaseName') ?? (name === '.' ? basename(address) : name.replaceAll('/', '-')),
        namespace: text('namespace') ?? text('defaultNamespace') ?? 'default',
        values: layers.flatMap((layer) => [
          mappingAt(body, ...layer, 'helm', 'values'),
          ...filesOf(layer).flatMap((path) => [textOf(path)].filter((text) => typeof text === 'string')),
        ]),
        force: helm.force === true,
        takeOwnership: helm.takeOwnership === true,
        unread: {
          ...fieldsOf(helm, 'valuesFrom', 'templateValues'),
          ...fieldsOf(mappingAt(body, ...own), 'kustomize', 'yaml'),
          ...(missing[0] ? { valuesFiles: missing } : {}),
        },
        inputs: layers.flatMap(filesOf),
        destination: own.length > 0 ? (textAt(source, ...own, 'name') ?? own.join(' ')) : undefined,
      };
    };
    const remote = chartAt(chart && repo, address, text('helm', 'version'));
    return [{ field: pathOf('helm', 'version'), remote, release }];
  });
};
