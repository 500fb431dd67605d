// Which settings of Flux's objects addonpin knows. Any other is named in a warning.
import type { Gap } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { below, KnownSettings, placesIn, watchedSettings } from '../read/known-settings.ts';
import type { FluxObject } from './schema.ts';

const CHART = 'chart version sourceRef valuesFiles ignoreMissingValuesFiles reconcileStrategy';
const FETCHING =
  'interval timeout suspend provider secretRef certSecretRef proxySecretRef serviceAccountName insecure verify accessFrom';
const RECONCILING = 'interval timeout dependsOn healthCheckExprs serviceAccountName';

/** The effect of these is not rendered, so a change to one is reported. */
const WATCHED = ['decryption.provider', 'include', 'recurseSubmodules'];

export const FLUX_SETTINGS: ReadonlyMap<string, KnownSettings> = new Map(
  Object.entries({
    HelmRelease: {
      modelled: `${below('chart.spec', CHART)} chartRef releaseName targetNamespace storageNamespace suspend values
        ${below('valuesFrom[]', 'kind name valuesKey targetPath optional literal')} kubeConfig commonMetadata
        ${below('postRenderers[].kustomize', 'patches images')} install.skipCRDs
        ${below('install upgrade', 'crds disableHooks disableTakeOwnership disableSchemaValidation serverSideApply')}
        upgrade.force upgrade.preserveValues upgrade.chartNameChangeStrategy`,
      noBearing: `${RECONCILING} chart.metadata chart.spec.interval chart.spec.verify maxHistory persistentClient
        driftDetection test rollback waitStrategy install.createNamespace install.replace upgrade.cleanupOnFail
        ${below('install upgrade', 'timeout remediation strategy disableWait disableWaitForJobs disableOpenAPIValidation')}
        ${below('uninstall', 'timeout keepHistory disableWait disableHooks deletionPropagation')}`,
    },
    Kustomization: {
      modelled: `path sourceRef prune force suspend deletionPolicy targetNamespace namePrefix nameSuffix images patches
        components ignoreMissingComponents commonMetadata kubeConfig decryption.provider
        ${below('postBuild', 'substitute substituteFrom substituteStrategy')}`,
      noBearing: `${RECONCILING} retryInterval wait healthChecks decryption.secretRef decryption.serviceAccountName`,
    },
    HelmChart: { modelled: CHART, noBearing: FETCHING },
    HelmRepository: { modelled: 'url type', noBearing: `${FETCHING} passCredentials` },
    GitRepository: {
      modelled: `url ignore sparseCheckout include recurseSubmodules ${below('ref', 'commit name tag semver branch')}`,
      noBearing: FETCHING,
    },
    OCIRepository: {
      modelled: `url ignore layerSelector ${below('ref', 'digest semver semverFilter tag')}`,
      noBearing: FETCHING,
    },
  }).map(([kind, lists]) => [kind, new KnownSettings(lists)]),
);

export function settingGaps(view: View, object: FluxObject): Gap[] {
  const {
    kind,
    name,
    body: { spec },
  } = object;
  const placeAt = placesIn(view, object);
  const watched = watchedSettings(spec, WATCHED, placeAt, ` of ${kind} ${name}`);
  return [...(FLUX_SETTINGS.get(kind)?.gapsIn(spec, placeAt) ?? []), ...watched];
}
