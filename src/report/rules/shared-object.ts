import { groupBy } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { isHelmCrd } from '../../kube/deployer.ts';
import { describeObjects, objectKey } from '../../kube/identity.ts';
import { hookOf } from '../../kube/lifecycle/hooks.ts';
import type { Deployed, Rule } from '../compare/comparison.ts';

/** Many deployments list the Namespace that they share, and Helm leaves an existing CRD of crds/ alone. */
export function isExclusive(object: Deployed): boolean {
  return object.id.kind !== 'Namespace' && !isHelmCrd(object) && !hookOf(object) && object.owner !== undefined;
}

export const sharedObject: Rule = ({ added, cluster }) => {
  const others = cluster?.neighbours.filter((object) => object.presence === 'sure' && isExclusive(object)) ?? [];
  const byKey = groupBy(others, ({ id }) => objectKey(id));
  const shared = added.filter(isExclusive).flatMap(({ id, owner }) => {
    const rival = byKey.get(objectKey(id))?.find((other) => other.owner !== owner);
    return rival ? [{ id, rival: rival.deployment }] : [];
  });
  return [...groupBy(shared, ({ rival }) => rival)].map(([rival, objects]): Finding => ({
    rule: 'ownership',
    severity: 'warning',
    object: objects[0].id,
    message: `${rival} also deploys ${describeObjects(objects, 3)} to this cluster. The two overwrite each other, and either may delete it.`,
    remedy: 'Leave it in only one of them.',
  }));
};
