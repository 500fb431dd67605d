import { at, listAt, mappingAt, textAt } from '../../data/access.ts';
import { TOOL_NAMES } from '../../kube/deployer.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { describeObjects, objectKey, typeOf } from '../../kube/identity.ts';
import { hookOf, runsBefore, weightOf } from '../../kube/lifecycle/hooks.ts';
import { containersOf, podSpecsOf } from '../../kube/pods.ts';
import type { Deployed, Pair, Rule } from '../compare/comparison.ts';

/** The keys of the objects without which a pod of this object cannot start. */
function needsOf({ id: { namespace }, body }: Deployed): Set<string> {
  const named = (kind: string, reference: unknown, key = 'name'): string[] => {
    const name = textAt(reference, key);
    return name && at(reference, 'optional') !== true ? [objectKey({ group: '', kind, namespace, name })] : [];
  };
  const pods = podSpecsOf(body);
  const volumes = pods.flatMap((pod) => listAt(pod, 'volumes'));
  const containers = containersOf(body);
  const projected = volumes.flatMap((volume) => listAt(volume, 'projected', 'sources'));
  const variables = containers.flatMap((container) =>
    listAt(container, 'env').map((variable) => at(variable, 'valueFrom')),
  );
  const imports = containers.flatMap((container) => listAt(container, 'envFrom'));
  return new Set([
    ...pods.flatMap((pod) =>
      named('ServiceAccount', pod, pod.serviceAccountName ? 'serviceAccountName' : 'serviceAccount'),
    ),
    ...pods
      .flatMap((pod) => textAt(pod, 'priorityClassName') ?? [])
      .map((name) => objectKey({ group: 'scheduling.k8s.io', kind: 'PriorityClass', namespace: '', name })),
    ...volumes.flatMap((volume) => named('PersistentVolumeClaim', at(volume, 'persistentVolumeClaim'), 'claimName')),
    ...volumes.flatMap((volume) => named('Secret', at(volume, 'secret'), 'secretName')),
    ...[...volumes, ...projected].flatMap((source) => named('ConfigMap', at(source, 'configMap'))),
    ...projected.flatMap((source) => named('Secret', at(source, 'secret'))),
    ...variables.flatMap((variable) => [
      ...named('ConfigMap', at(variable, 'configMapKeyRef')),
      ...named('Secret', at(variable, 'secretKeyRef')),
    ]),
    ...imports.flatMap((source) => [
      ...named('ConfigMap', at(source, 'configMapRef')),
      ...named('Secret', at(source, 'secretRef')),
    ]),
  ]);
}

const keysOf = ({ body }: Deployed): string[] =>
  ['data', 'stringData', 'binaryData'].flatMap((field) => Object.keys(mappingAt(body, field)));

/** Whether the hook has a variable from a key that this change adds to the ConfigMap or Secret. */
function needsNewKey(hook: Deployed, { before, after }: Pair): boolean {
  const field = { '/ConfigMap': 'configMapKeyRef', '/Secret': 'secretKeyRef' }[typeOf(after.id)];
  if (!field || after.id.namespace !== hook.id.namespace) return false;
  const added = keysOf(after).filter((key) => !keysOf(before).includes(key));
  return containersOf(hook.body)
    .flatMap((container) => listAt(container, 'env').map((variable) => mappingAt(variable, 'valueFrom', field)))
    .some(({ name, key, optional }) => name === after.id.name && optional !== true && added.includes(String(key)));
}

export const hookOrder: Rule = ({ after, added, changed, skipped, operationOf }) => {
  const isEarly = (object: Deployed): boolean => {
    const hook = hookOf(object);
    return hook !== undefined && runsBefore(hook, operationOf(object));
  };
  const comesAfter = (hook: Deployed, other: Deployed): boolean =>
    isEarly(hook) && other.owner === hook.owner && (!isEarly(other) || weightOf(other) > weightOf(hook));
  const neverCreated = skipped.flatMap((change) => (!change.before && hookOf(change.after) ? [change.after] : []));
  return after.flatMap((object): Finding[] => {
    const needs = needsOf(object);
    const neededOf = (objects: readonly Deployed[]): Deployed[] =>
      objects.filter(({ id, owner }) => owner === object.owner && needs.has(objectKey(id)));
    const tool = TOOL_NAMES[object.deployer.tool];
    const tooLate = needs.size > 0 ? neededOf(added).filter((needed) => comesAfter(object, needed)) : [];
    const outdated = (needs.size > 0 ? changed : [])
      .filter((pair) => comesAfter(object, pair.after) && needsNewKey(object, pair))
      .map((pair) => pair.after);
    const missing = neededOf(neverCreated);
    const remedy = 'Create what it needs in an earlier change, or its pod never starts.';
    return [
      ...(tooLate.length > 0
        ? [`is a hook that needs ${describeObjects(tooLate)}, which ${tool} creates only after the hook has finished`]
        : []),
      ...(outdated.length > 0
        ? [
            `is a hook that needs a new key of ${describeObjects(outdated)}, which ${tool} updates only after the hook has finished`,
          ]
        : []),
      ...(missing.length > 0 ? [`needs ${describeObjects(missing)}, a hook that ${tool} does not run now`] : []),
    ].map((what) => warningOn(object.id, 'hook-order', what, remedy));
  });
};
