import type { Deployer, Removal } from '../../kube/deployer.ts';
import { at, textsAt } from '../../yaml/data.ts';
import type { Application } from './schema.ts';

const FINALIZERS = ['', '/foreground', '/background'].map(
  (policy) => `resources-finalizer.argocd.argoproj.io${policy}`,
);

export function argoDeployer({ metadata, spec: { syncPolicy } }: Application): Deployer {
  const isSet = (option: string): boolean => syncPolicy.syncOptions.includes(option);
  const under = (option: 'Prune' | 'Delete', removal: Removal): Removal => {
    if (isSet(`${option}=false`)) return 'stays';
    return isSet(`${option}=confirm`) && removal === 'deleted' ? 'if-pruned' : removal;
  };
  const prunes = at(syncPolicy, 'automated', 'prune') === true && at(syncPolicy, 'automated', 'enabled') !== false;
  const cascades = textsAt(metadata, 'finalizers').some((name) => FINALIZERS.includes(name));
  return {
    tool: 'argocd',
    apply: isSet('Replace=true') ? 'replace' : isSet('ServerSideApply=true') ? 'server-side' : 'client-side',
    removal: under('Prune', prunes ? 'deleted' : 'if-pruned'),
    deletion: under('Delete', cascades ? 'deleted' : 'stays'),
  };
}
