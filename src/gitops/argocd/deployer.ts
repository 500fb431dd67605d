import { at, textsAt } from '../../data/access.ts';
import type { Deployer, Removal } from '../../kube/deployer.ts';
import { RESOURCES_FINALIZER, type Generated } from './generators/applications.ts';
import type { Application } from './sources.ts';

const FINALIZERS = ['', '/foreground', '/background'].map((policy) => `${RESOURCES_FINALIZER}${policy}`);

export function argoDeployer({ metadata, spec: { syncPolicy, project } }: Application): Deployer {
  const isSet = (option: string): boolean => syncPolicy.syncOptions.includes(option);
  const under = (option: 'Prune' | 'Delete', removal: Removal): Removal => {
    if (isSet(`${option}=false`)) return 'stays';
    return isSet(`${option}=confirm`) && removal === 'deleted' ? 'if-pruned' : removal;
  };
  const prunes = at(syncPolicy, 'automated', 'prune') === true && at(syncPolicy, 'automated', 'enabled') !== false;
  const cascades = textsAt(metadata, 'finalizers').some((name) => FINALIZERS.includes(name));
  return {
    tool: 'argocd',
    project,
    apply: isSet('Replace=true') ? 'replace' : isSet('ServerSideApply=true') ? 'server-side' : 'client-side',
    removal: under('Prune', prunes ? 'deleted' : 'if-pruned'),
    deletion: under('Delete', cascades ? 'deleted' : 'stays'),
  };
}

/** What becomes of the objects of an Application that its ApplicationSet no longer makes. */
export function generatedDeployer(deployer: Deployer, { set, isOverride, policies }: Generated): Deployer {
  // If a merge generator's override is removed, its clusters keep the Application with the base generator's settings.
  if (isOverride) return { ...deployer, deletion: 'stays' };
  const neverDeletes = policies.every((policy) => policy === 'create-only' || policy === 'create-update');
  // Deleting the set deletes its Applications under any policy, unless the set has the finalizer.
  const isProtected = textsAt(set.body, 'metadata', 'finalizers').some((name) => FINALIZERS.includes(name));
  return {
    ...deployer,
    ungenerated: neverDeletes ? 'stays' : deployer.deletion,
    deletion: neverDeletes && isProtected ? 'stays' : deployer.deletion,
  };
}
