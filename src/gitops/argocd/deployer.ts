import type { Deployer } from '../../kube/deployer.ts';
import type { Application } from './schema.ts';

export function argoDeployer({ spec }: Application): Deployer {
  const isSet = (option: string): boolean => spec.syncPolicy.syncOptions.includes(`${option}=true`);
  const apply = isSet('Replace') ? 'replace' : isSet('ServerSideApply') ? 'server-side' : 'client-side';
  return { tool: 'argocd', apply, removal: 'if-pruned', deletion: 'if-pruned' };
}
