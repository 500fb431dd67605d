import { textAt } from '../../data/access.ts';
import { TOOL_NAMES } from '../../kube/deployer.ts';
import { describeObject } from '../../kube/identity.ts';
import { removalOf, heldBy } from '../../kube/lifecycle/removal.ts';
import type { Deployed, Rule } from '../compare/comparison.ts';
import { binds, holdersIn, isRole, permissionsOf } from './rbac-roles.ts';

function remedyFor(object: Deployed): string {
  const { tool, isDeleted } = object.deployer;
  const { removal, reason } = removalOf(object);
  const name = TOOL_NAMES[tool];
  if (removal === 'deleted') return `${name} deletes it. Check that nothing of yours still uses it.`;
  if (removal === 'stays') {
    return `${name} leaves it in the cluster${reason ? `, because ${reason}` : ''}. Delete it once nothing uses it.`;
  }
  if (tool === 'kubectl') return 'kubectl apply leaves it in the cluster: delete it, or sync with pruning.';
  if (tool === 'argocd' && !isDeleted) return 'Argo CD leaves it in the cluster until you sync with pruning.';
  return `${name} deletes it once the object that deploys it is deleted or pruned.`;
}

/** An empty role, and a binding of an empty role, of no subject or of a Role that was not there. */
function didNothing(object: Deployed, before: readonly Deployed[]): boolean {
  const isEmpty = (role: Deployed): boolean => permissionsOf(role).length === 0 && !role.body.aggregationRule;
  if (isRole(object)) return isEmpty(object);
  if (!object.body.roleRef) return false;
  const role = before.find((other) => isRole(other) && binds(object, other));
  const isOwnRole = textAt(object.body, 'roleRef', 'kind') === 'Role' && object.id.namespace !== 'kube-system';
  return holdersIn(object).length === 0 || (role ? isEmpty(role) : isOwnRole && before.some(isRole));
}

export const removed: Rule = (comparison) => {
  const losesData = comparison.removed.some((object) => heldBy(object) && removalOf(object).removal !== 'stays');
  const caution = losesData ? ' Read the data-loss finding first.' : '';
  return comparison.removed.map((object) => ({
    rule: 'removed',
    severity: didNothing(object, comparison.before) ? 'note' : 'warning',
    object: object.id,
    message: `${describeObject(object.id)} is removed${object.hint ? ` (${object.hint})` : ''}.`,
    remedy: remedyFor(object) + caution,
  }));
};
