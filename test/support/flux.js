// Made-up Flux and Argo CD objects, in a sandbox whose origin is the repository that they name.
import yaml from 'js-yaml';
import { CHART_VERSIONS, publishCharts } from './charts.js';
import { sandbox } from './sandbox.js';

export const OWN = 'https://forge.example/harbour/fleet.git';

export const documents = (...objects) =>
  objects.map((one) => yaml.dump(one, { skipInvalid: true, lineWidth: -1 })).join('---\n');
export const object = (apiVersion, kind, name, fields, namespace) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...fields,
});
export const configMap = (name, data = {}) => object('v1', 'ConfigMap', name, { data });
export const claim = (name) =>
  object('v1', 'PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });

export const fluxKustomization = (name, spec) =>
  object(
    'kustomize.toolkit.fluxcd.io/v1',
    'Kustomization',
    name,
    { spec: { interval: '1h', prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' }, ...spec } },
    'flux-system',
  );

export const helmRepository = (url) =>
  object('source.toolkit.fluxcd.io/v1', 'HelmRepository', 'charts', { spec: { url } });

export const helmRelease = (name, version, spec) =>
  object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', name, {
    spec: {
      chart: { spec: { chart: 'buoy', version, sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
      ...spec,
    },
  });

export function application(name, source, spec) {
  const destination = { server: 'https://kubernetes.default.svc', namespace: 'sea' };
  const made = object(
    'argoproj.io/v1alpha1',
    'Application',
    name,
    { spec: { destination, source: { repoURL: OWN, ...source }, ...spec } },
    'argocd',
  );
  made.metadata.finalizers = ['resources-finalizer.argocd.argoproj.io'];
  return made;
}

/** Version 1 of the chart has a claim if the value `keep` is set. */
const OPTIONAL_CLAIM = {
  'templates/claim.yaml': `{{ if and .Values.keep (hasPrefix "1." .Chart.Version) }}\n${documents(claim('DATA')).replace('DATA', '{{ .Release.Name }}-data')}{{ end }}\n`,
};

export async function fleetBox(templates) {
  const box = await sandbox();
  box.git('remote', 'add', 'origin', OWN);
  return {
    box,
    charts: publishCharts(box, { buoy: CHART_VERSIONS }, { templates: { ...OPTIONAL_CLAIM, ...templates } }),
  };
}

export const findingsOf = ({ targets }) => targets.flatMap(({ findings }) => findings);
export const removedIn = ({ targets }) =>
  [...new Set(targets.flatMap(({ removed }) => removed.map(({ namespace, name }) => `${namespace}/${name}`)))].sort();
