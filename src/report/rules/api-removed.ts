import { goneFrom, servedFrom } from '../../kube/api-server/apis.ts';
import { crdVersions, definedType } from '../../kube/crd.ts';
import type { Finding } from '../../kube/finding.ts';
import { CRD, describeObject, isBuiltIn, typeOf, type KubeObject } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';

function finding({ id, apiVersion }: KubeObject, isCertain: boolean, why: string, remedy: string): Finding {
  const message = `${describeObject(id)} ${isCertain ? 'will be refused: it ' : ''}uses ${apiVersion}, which ${why}.`;
  return {
    rule: 'api-removed',
    severity: isCertain ? 'error' : 'warning',
    rejected: isCertain || undefined,
    object: id,
    field: 'apiVersion',
    message,
    remedy,
  };
}

export const apiRemoved: Rule = ({ after, settings: { kubeVersion } }) => {
  const crds = new Map(
    after.filter(({ id }) => typeOf(id) === CRD).map(({ body }) => [definedType(body), crdVersions(body)]),
  );
  return after.flatMap((object) => {
    const { id, apiVersion } = object;
    const served = crds
      .get(typeOf(id))
      ?.filter(({ isServed }) => isServed)
      .map(({ name }) => `${id.group}/${name}`);
    if (served && !served.includes(apiVersion)) {
      return [
        finding(object, true, 'its CRD does not serve', `Write it for ${served.join(' or ') || 'a served version'}.`),
      ];
    }
    const [gone, first] = [goneFrom(object), servedFrom(object)];
    if (kubeVersion !== undefined && first !== undefined && kubeVersion < first) {
      const remedy = 'Upgrade the cluster first, or take an earlier release.';
      return [finding(object, true, `came only with Kubernetes 1.${first}`, remedy)];
    }
    // The betas that were ever on by default are all among the removals.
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
