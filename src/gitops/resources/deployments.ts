// What the resources of k3s, Crossplane, OLM, Rancher Fleet and Flux v1 deploy, as written or as rendered.
import { textAt, type Mapping } from '../../data/access.ts';
import {
  leftOut,
  plainDeployment,
  substanceOf,
  unevaluated,
  type Deployment,
  type Gap,
  type ObjectName,
} from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { basename } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { helmUpgrade, upgradeDeployment } from '../helm-upgrade.ts';
import { KnownSettings } from '../read/known-settings.ts';
import { crossplaneRelease, fleetBundle, fluxV1Release, K3S_CONFIG, k3sChart } from './charts.ts';
import {
  allResources,
  FLEET,
  listedOnly,
  parseResources,
  resourceFile,
  typeOf,
  type Addon,
  type Reader,
  type Resource,
} from './files.ts';

// The kinds whose content a package manager inside the cluster fetches. They are listed, and not pinned.

const crossplanePackage: Reader = ({ source }) => {
  const [, image, version] = /^(.+?)(?:[:@]([^/]+))?$/.exec(textAt(source, 'spec', 'package') ?? '') ?? [];
  const reason = SKIP.notEvaluated('what a Crossplane package installs');
  return image ? [{ field: ['spec', 'package'], remote: listedOnly(image, version, reason) }] : [];
};

const olmSubscription: Reader = ({ name, source }) => {
  const key = textAt(source, 'spec', 'startingCSV') ? 'startingCSV' : 'channel';
  const [catalog, operator = name, version] = ['source', 'name', key].map((field) => textAt(source, 'spec', field));
  const remote = listedOnly(catalog ? `${catalog}/${operator}` : operator, version, SKIP.chosenInCluster('OLM'));
  return catalog || version ? [{ field: ['spec', key], remote }] : [];
};

/** The objects that install a chart. Whatever deploys one may patch it first. */
const CHART_READERS = new Map<string, Reader>([
  ['helm.cattle.io/HelmChart', k3sChart],
  ['helm.crossplane.io/Release', crossplaneRelease],
  ['helm.m.crossplane.io/Release', crossplaneRelease],
  ['helm.fluxcd.io/HelmRelease', fluxV1Release],
  ['flux.weave.works/HelmRelease', fluxV1Release],
]);

const READERS = new Map<string, Reader>([
  ...CHART_READERS,
  ['pkg.crossplane.io/Provider', crossplanePackage],
  ['pkg.crossplane.io/Configuration', crossplanePackage],
  ['pkg.crossplane.io/Function', crossplanePackage],
  ['operators.coreos.com/Subscription', olmSubscription],
  [FLEET, fleetBundle],
]);

export function isKnownType(type: string): boolean {
  return READERS.has(type);
}

export function installsChart(body: Mapping): boolean {
  return CHART_READERS.has(typeOf(body));
}

function originOf({ type, name }: Resource): ObjectName {
  return { kind: basename(type), name };
}

/** The objects of a file that install a chart, or that patch one which does. */
export function chartObjectsIn(view: View, file: string): ObjectName[] {
  return resourceFile(view, file)
    .resources.filter(({ type }) => CHART_READERS.has(type))
    .map(originOf);
}

export function addonsOf(view: View, resource: Resource): Addon[] {
  return READERS.get(resource.type)?.(resource, view, () => allResources(view)) ?? [];
}

export function addonsIn(view: View, file: string) {
  return resourceFile(view, file).resources.flatMap((resource) =>
    addonsOf(view, resource).map((addon) => ({
      resource,
      addon,
      path: [...resource.path, ...addon.field],
    })),
  );
}

/** The fields of k3s, Crossplane and Flux v1 that the readers use, and those that cannot change what is deployed. */
const CHART_SETTINGS = new KnownSettings({
  modelled: `repo version chart targetNamespace set values valuesContent valuesSecrets takeOwnership releaseName
    forceUpgrade skipCRDs valuesFrom valueFileSecrets forProvider.chart forProvider.namespace forProvider.values
    forProvider.set forProvider.skipCRDs forProvider.valuesFrom forProvider.patchesFrom`,
  noBearing: `createNamespace repoCA repoCAConfigMap bootstrap jobImage backOffLimit timeout authSecret
    authPassCredentials insecureSkipTLSVerify plainHTTP dockerRegistrySecret podSecurityContext securityContext
    rollbackLimit connectionDetails writeConnectionSecretToRef wait maxHistory rollback test forProvider.wait
    forProvider.waitTimeout forProvider.skipCreateNamespace forProvider.insecureSkipTLSVerify forProvider.plainHTTP`,
});

/** Fleet's fields are the same at the top of fleet.yaml and in each target customization. */
const FLEET_FIELDS = `namespace defaultNamespace helm.repo helm.chart helm.version helm.releaseName helm.values
  helm.valuesFiles helm.valuesFrom helm.templateValues helm.force helm.takeOwnership kustomize yaml name doNotDeploy`;
const FLEET_TIMING = 'dependsOn diff labels rolloutStrategy helm.timeoutSeconds helm.waitForJobs helm.maxHistory';
const withCustomizations = (paths: string) => `${paths} ${paths.replace(/\S+/g, 'targetCustomizations[].$&')}`;
const FLEET_SETTINGS = new KnownSettings({
  modelled: withCustomizations(FLEET_FIELDS),
  noBearing: withCustomizations(FLEET_TIMING),
});

/** Any other field is reported when it changes. */
function otherSettings({ type, body }: Resource, name: string): Gap[] {
  const gaps = type === FLEET ? FLEET_SETTINGS.gapsIn(body) : CHART_SETTINGS.gapsIn(body.spec);
  return gaps.flatMap((gap) =>
    gap.kind === 'unmodelled' ? unevaluated([substanceOf(gap)], undefined, `${gap.setting} of ${name}`) : [],
  );
}

function deploymentOf(resource: Resource, { remote, release: describe }: Addon): Deployment {
  const name = `${basename(resource.type)} ${resource.name}`;
  const common = {
    id: `${resource.type} ${resource.namespace ?? ''}/${resource.name}`,
    name,
    place: { file: resource.file },
    ...(CHART_READERS.has(resource.type) && { origin: originOf(resource) }),
  };
  const content = { remote, dir: '.' };
  const release = describe?.();
  if (!release) return { ...plainDeployment(resource.file, { content }), ...common };
  const { namespace, parameters, values, unread, inputs, destination } = release;
  return upgradeDeployment({
    ...common,
    content,
    inputs,
    destination,
    settings: { release: release.name, namespace, parameters },
    values,
    // The controller uninstalls the release once its resource is deleted, which is up to whatever applies the file.
    deployer: helmUpgrade(resource.type === FLEET ? 'deleted' : 'if-pruned', release),
    gaps: [
      ...leftOut(Object.keys(unread).map((key) => `${name} is rendered without its ${key}.`)),
      ...unevaluated(Object.entries(unread)),
      ...otherSettings(resource, name),
    ],
  });
}

/** What the resources of a file deploy as they are written. */
export function resourceDeployments(view: View, file: string): Deployment[] {
  return addonsIn(view, file).map(({ resource, addon }) => deploymentOf(resource, addon));
}

/**
 * The releases that rendered objects install. `fileOf` says where an object is written, and `reachesCluster` whether the
 * cluster may also get a file that is no part of this render.
 */
export function chartDeploymentsAmong(
  bodies: readonly Mapping[],
  view: View,
  fileOf: (object: ObjectName) => string,
  reachesCluster: (file: string) => boolean,
): Deployment[] {
  const rendered = bodies
    .filter((body) => installsChart(body) || typeOf(body) === K3S_CONFIG)
    .flatMap((body) => parseResources(dumpYaml(body), ''))
    .map((resource) => ({ ...resource, file: fileOf(originOf(resource)) }));
  return rendered.flatMap((resource) => {
    const configs = rendered.filter(({ type, name }) => type === K3S_CONFIG && name === resource.name);
    const neighbours = () =>
      configs.length > 0 ? configs : allResources(view).filter(({ file }) => reachesCluster(file));
    const addons = CHART_READERS.get(resource.type)?.(resource, view, neighbours) ?? [];
    return addons.map((addon) => deploymentOf(resource, addon));
  });
}
