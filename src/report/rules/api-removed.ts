import { goneFrom, servedFrom } from '../../kube/api-server/apis.ts';
import { crdVersions, definedType } from '../../kube/crd.ts';
import { rejectionOf, warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, isBuiltIn, typeOf, type KubeObject } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';
import { needsSkippedVersion } from './crds-skipped.ts';

function finding({ id, apiVersion }: KubeObject, isCertain: boolean, why: string, remedy: string): Finding {
  const uses = `uses ${apiVersion}, which ${why}`;
  return isCertain
    ? rejectionOf(id, 'api-removed', `it ${uses}`, remedy, 'apiVersion')
    : warningOn(id, 'api-removed', uses, remedy, 'apiVersion');
}

export const apiRemoved: Rule = ({ after, skipped, settings: { kubeVersion, live } }) => {
  // With another --kube-version, the cluster's own list does not say what Kubernetes will serve.
  const isCurrent = live?.version.startsWith(`1.${kubeVersion}.`);
  const crds = new Map(
    after.filter(({ id }) => typeOf(id) === CRD).map(({ body }) => [definedType(body), crdVersions(body)]),
  );
  return after.flatMap((object) => {
    const { id, apiVersion } = object;
    if (skipped.some((crd) => needsSkippedVersion(object, crd))) return [];
    const served = crds
      .get(typeOf(id))
      ?.filter(({ isServed }) => isServed)
      .map(({ name }) => `${id.group}/${name}`);
    if (served && !served.includes(apiVersion)) {
      const remedy = `Change its apiVersion to ${served.join(' or ') || 'a served version'}.`;
      return [finding(object, true, 'its CRD does not serve', remedy)];
    }
    if (isCurrent && live?.apis.has(`${apiVersion}/${id.kind}`)) return [];
    if (live && !live.discoveryFailure && !served && !isBuiltIn(id) && !live.apis.has(`${apiVersion}/${id.kind}`)) {
      // This is only a warning, since another target may install the CRD first.
      const remedy = 'Install or upgrade its CRD first, or turn the object off.';
      return [finding(object, false, `the cluster ${live.context} does not serve for this kind`, remedy)];
    }
    const [gone, first] = [goneFrom(object), servedFrom(object)];
    if (kubeVersion !== undefined && first !== undefined && kubeVersion < first) {
      const remedy = 'Upgrade the cluster first, or take an earlier release.';
      return [finding(object, true, `came only with Kubernetes 1.${first}`, remedy)];
    }
    // Every beta API that was ever enabled by default has a removal version, so this one must be opt-in.
    if (gone === undefined && isBuiltIn(id) && /alpha|beta/.test(apiVersion)) {
      const remedy = 'Take a release that uses a stable API, unless your cluster has this one switched on.';
      return [finding(object, kubeVersion !== undefined, 'no cluster serves by default', remedy)];
    }
    if (gone === undefined || (kubeVersion ?? Infinity) < gone) return [];
    const remedy = kubeVersion
      ? 'Take a release that uses the current API.'
      : "Give your cluster's version with --kube-version, or take a release that uses the current API.";
    return [finding(object, kubeVersion !== undefined, `is gone from Kubernetes 1.${gone}`, remedy)];
  });
};
